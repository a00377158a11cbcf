import { RAN_OUT, RELEASED } from '../../circuit/contract.js';
import type { Circuit, CircuitSnapshot, StateChange } from '../../index.js';
import type { Change, Past, Sample } from '../views.js';
import { timeAgo } from './circuit-time.js';
import type { ViewOptions } from './input.js';

const CHANGES_KEPT = 50;

const HOLD_ENDINGS: readonly string[] = [RELEASED, RAN_OUT];

/** The recent past of a circuit or a group. */
export class Recorder {
  readonly history: History;
  // The latest come first. The lists are separate, so that a host that flaps cannot push out the circuit's own changes.
  readonly #changes: Change[] = [];
  readonly #partChanges: Change[] = [];

  constructor(totals: CircuitSnapshot['totals']) {
    this.history = new History(totals);
  }

  /** Records a change of a circuit's state, or of its hold. A group's circuit is a `part` of the group. */
  changed(circuit: Circuit, { from, to, reason }: StateChange, part?: string): void {
    const snapshot = circuit.snapshot();
    const isHeld = snapshot.hold && snapshot.state === to ? true : undefined;
    const before = this.#listFor(part).find((change) => change.part === part);
    const isExtension = isHeld && before?.isHeld && before.to === to && before.reason.startsWith(reason);
    // A change may be old news: a cooldown ends unseen, and a process that joins a fleet learns of its outage late.
    const isDated = !isExtension && snapshot.state === to && snapshot.reason === reason;
    const at = (isDated ? timeAgo(circuit, snapshot.age) : undefined) ?? Date.now();
    const { outage } = snapshot;
    // A process that starts during an outage hears first of its latest probe, and not of its start.
    if (from === 'closed' && outage && !snapshot.hold && !HOLD_ENDINGS.includes(reason)) {
      this.#add({ from, to, reason: outage.reason, at: timeAgo(circuit, outage.age) ?? Date.now(), part });
      return;
    }
    this.#add({ from, to, reason: isExtension ? `${reason} (renewed)` : reason, at, isHeld, part });
  }

  /** Records that a host or an operation is no longer used, or is used again. */
  partChanged(part: string, { state, reason }: { state: 'open' | 'closed'; reason: string }): void {
    this.#add({ from: state === 'open' ? 'closed' : 'open', to: state, reason, at: Date.now(), part });
  }

  past({ historyAfter }: ViewOptions): Past {
    const history = historyAfter === undefined ? {} : { history: this.history.after(historyAfter) };
    return { changes: [...this.#changes], partChanges: [...this.#partChanges], ...history };
  }

  #listFor(part: string | undefined): Change[] {
    return part === undefined ? this.#changes : this.#partChanges;
  }

  #add(change: Change): void {
    const list = this.#listFor(change.part);
    list.unshift(isOfProbes(change) && change.to === 'open' ? withEarlierRounds(change, list) : change);
    if (list.length > CHANGES_KEPT) list.pop();
  }
}

function isOfProbes({ from, to, reason, isHeld }: Change): boolean {
  return from !== to && from !== 'closed' && to !== 'closed' && !isHeld && !HOLD_ENDINGS.includes(reason);
}

/** Takes the rounds of probes just before a failed one out of `list`, so that they cannot push out all other changes. */
function withEarlierRounds(failed: Change, list: Change[]): Change {
  let repeats = 1;
  for (const change of list.filter(({ part }) => part === failed.part)) {
    if (!isOfProbes(change)) break;
    list.splice(list.indexOf(change), 1);
    if (change.to === 'open') repeats += change.repeats ?? 1;
  }
  return repeats > 1 ? { ...failed, repeats } : failed;
}

type Totals = CircuitSnapshot['totals'];

const SAMPLES_KEPT = 300;
const FIGURES = 5;

/** Five minutes of samples, in 8 KB. It takes differences of a circuit's totals, and so costs a call nothing. */
export class History {
  // Both are rings. NaN stands for a figure that is missing.
  readonly #times = new Float64Array(SAMPLES_KEPT);
  readonly #figures = new Float32Array(SAMPLES_KEPT * FIGURES);
  #taken = 0;
  #totals: Totals;

  constructor(totals: Totals) {
    this.#totals = { ...totals };
  }

  /** Records the calls since the sample before. */
  add(totals: Totals, limit: number | undefined, pending: number | null): void {
    // The successes go down when a body breaks off that began in an earlier sample.
    const added = (kind: keyof Totals): number => Math.max(0, totals[kind] - this.#totals[kind]);
    const calls = [added('success'), added('failure') + added('throttled'), added('refused')];
    const slot = this.#taken++ % SAMPLES_KEPT;
    this.#times[slot] = Date.now();
    this.#figures.set([...calls, limit ?? Number.NaN, pending ?? Number.NaN], slot * FIGURES);
    this.#totals = { ...totals };
  }

  /** The samples later than `time`, the oldest first. */
  after(time: number): Sample[] {
    const samples: Sample[] = [];
    for (let number = Math.max(0, this.#taken - SAMPLES_KEPT); number < this.#taken; number++) {
      const slot = number % SAMPLES_KEPT;
      if ((this.#times[slot] as number) > time) samples.push(this.#sampleIn(slot));
    }
    return samples;
  }

  #sampleIn(slot: number): Sample {
    const figure = (place: number): number => this.#figures[slot * FIGURES + place] as number;
    const optional = (place: number): number | null => (Number.isFinite(figure(place)) ? figure(place) : null);
    const calls = { successes: figure(0), failures: figure(1), refusals: figure(2) };
    return { at: this.#times[slot] as number, ...calls, limit: optional(3), pending: optional(4) };
  }
}

/**
 * Tells `listener` of each change of a state or a hold, with the circuit's name. A hold that changes the state causes
 * two events, which are one change. Returns the functions that stop listening.
 */
export function onChange(
  source: Pick<Circuit, 'on' | 'name'>,
  circuitNamed: (name: string) => Circuit | undefined,
  listener: (circuit: Circuit, change: StateChange) => void,
): (() => void)[] {
  let told: { readonly name: string; readonly reason: string } | undefined;
  return [
    source.on('state', (change, name) => {
      const circuit = circuitNamed(name);
      told = { name, reason: change.reason };
      if (circuit) listener(circuit, change);
    }),
    source.on('hold', ({ hold, reason }, name) => {
      const circuit = told?.name === name && told.reason === reason ? undefined : circuitNamed(name);
      told = undefined;
      if (!circuit) return;
      const state = hold?.state ?? circuit.state;
      listener(circuit, { from: state, to: state, reason });
    }),
  ];
}
