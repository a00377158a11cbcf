import type { Circuit } from '../../circuit/circuit.js';
import { observe, type Result } from '../../circuit/contract.js';
import type { BacklogCore } from '../core.js';
import { beyondHelp } from '../policy/denials.js';
import { reportOn } from '../policy/report.js';

/** How many of the oldest entries are listed, and how often at most. */
const LISTING = { entries: 1_000, every: 1_000 };

/**
 * An entry's failure has the time of its commit, and only a call that is served after that is evidence. So the circuit
 * is watched until one is served this long after the denial.
 */
const WATCH_FOR = 1_000;

/**
 * A denial is an answer such as 401 or 404, which may or may not be the entry's fault. This gathers the facts by which
 * `policy/denials.ts` and `policy/failed-attempt.ts` tell the two apart. It costs nothing until an entry is denied.
 */
export class DenialEvidence {
  /** The ids of the denied entries that no older entry could help, as of the latest listing. */
  beyondHelp: ReadonlySet<string> = new Set();
  /** When the service was last seen to serve a call of the circuit. */
  servedAt = -Infinity;
  readonly #core: BacklogCore;
  readonly #partition: string;
  readonly #circuit: Circuit;
  #deniedAt = -Infinity;
  #listedAt = -Infinity;
  #stopObserving: (() => void) | undefined;

  constructor(core: BacklogCore, partition: string, circuit: Circuit, ended: AbortSignal) {
    this.#core = core;
    this.#partition = partition;
    this.#circuit = circuit;
    ended.addEventListener('abort', () => this.#stopObserving?.());
  }

  /** Call it after a denial. It lists the oldest entries, and watches the circuit for calls that are served. */
  gather(): void {
    const { clock, storage } = this.#core;
    this.#deniedAt = clock.now();
    this.#stopObserving ??= observe(this.#circuit, () => (result) => this.#noteIfServed(result));
    if (clock.now() - this.#listedAt < LISTING.every) return;
    this.#listedAt = clock.now();
    storage.list({ state: 'pending', partition: this.#partition, limit: LISTING.entries }).then(
      ({ entries }) => {
        this.beyondHelp = beyondHelp(entries);
      },
      // The next commit reports the store's failure.
      () => {},
    );
  }

  #noteIfServed({ outcome, judgement }: Result): void {
    if (judgement?.verdict !== 'success' || reportOn({ outcome, judgement, isSent: true }, [], 0).fate !== 'delivered')
      return;
    this.servedAt = this.#core.clock.now();
    if (this.servedAt - this.#deniedAt < WATCH_FOR) return;
    this.#stopObserving?.();
    this.#stopObserving = undefined;
  }
}
