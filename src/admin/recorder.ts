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
    // A change may be old news: a cooldown ends unseen, and a process that joins a fleet learns of its outage late.
    const isCurrent = snapshot.state === to && snapshot.reason === reason;
    const at = (isCurrent ? timeAgo(circuit, snapshot.age) : undefined) ?? Date.now();
    this.#add({ from, to, reason, at, isHeld: snapshot.hold && snapshot.state === to ? true : undefined, part });
  }

  partChanged(part: string, { from, to, reason }: StateChange): void {
    this.#add({ from, to, reason, at: Date.now(), part });
  }

  past({ historyAfter }: ViewOptions): Past {
    const history = historyAfter === undefined ? {} : { history: this.history.after(historyAfter) };
    return { changes: [...this.#changes], partChanges: [...this.#partChanges], ...history };
  }

  #add(change: Change): void {
    const list = change.part === undefined ? this.#changes : this.#partChanges;
    list.unshift(change);
    if (list.length > CHANGES_KEPT) list.pop();
  }
}
