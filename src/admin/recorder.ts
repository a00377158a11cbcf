import type { Circuit, CircuitSnapshot, StateChange } from '../index.js';
import { timeAgo } from './circuit-time.js';
import { History } from './history.js';
import type { ViewOptions } from './input.js';
import type { Change, Past } from './views.js';

const CHANGES_KEPT = 50;

/** The recent past of a circuit or a group. */
export class Recorder {
  readonly history: History;
  // The latest come first. The lists are apart, so that a host that flaps cannot push out the circuit's own changes.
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
    list.unshift(change);
    if (list.length > CHANGES_KEPT) list.pop();
  }
}
