import type { Circuit, CircuitGroup } from '../index.js';
import { AdminProblem } from './problem.js';
import { Recorder } from './recorder.js';
import type { CircuitView } from './views.js';

/** A gateway's `Service`, or a program's circuit or group. */
export interface GuardedService {
  readonly circuit: Circuit | CircuitGroup;
  readonly upstream?: { readonly url: string };
}

type Single = GuardedService & { readonly circuit: Circuit };

const SAMPLE_EVERY = 1_000;

/** The gateway's circuits by name, each with its recent past. */
export class Circuits {
  #byName = new Map<string, { readonly service: Single; readonly recorder: Recorder }>();
  readonly #sampling: NodeJS.Timeout;

  constructor(pendingFor: (circuit: Circuit) => number | null) {
    this.#sampling = setInterval(() => {
      for (const { service, recorder } of this.#byName.values()) recorder.sample(pendingFor(service.circuit));
    }, SAMPLE_EVERY).unref();
  }

  show(services: readonly GuardedService[]): void {
    const before = this.#byName;
    this.#byName = new Map();
    for (const service of services.filter((each): each is Single => 'snapshot' in each.circuit)) {
      const { circuit } = service;
      const known = before.get(circuit.name);
      const isKept = known?.service === service && before.delete(circuit.name);
      this.#byName.set(circuit.name, isKept ? known : { service, recorder: new Recorder(circuit) });
    }
    for (const { recorder } of before.values()) recorder.stop();
  }

  named(name: string): Circuit {
    return this.#find(name).service.circuit;
  }

  view(name: string, withHistory = false): CircuitView {
    const { service, recorder } = this.#find(name);
    // The snapshot first: taking it may end a cooldown, which is a change.
    const snapshot = service.circuit.snapshot();
    const { changes, opening, history } = recorder;
    return { ...snapshot, url: service.upstream?.url, changes, opening, ...(withHistory && { history }) };
  }

  views(withHistory: boolean): CircuitView[] {
    return [...this.#byName.keys()].map((name) => this.view(name, withHistory));
  }

  stop(): void {
    clearInterval(this.#sampling);
    this.show([]);
  }

  #find(name: string): { readonly service: Single; readonly recorder: Recorder } {
    const found = this.#byName.get(name);
    if (found) return found;
    throw new AdminProblem('UNKNOWN_CIRCUIT', `There is no circuit ${JSON.stringify(name)}.`);
  }
}
