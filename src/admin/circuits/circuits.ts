import type { Circuit, CircuitGroup } from '../../index.js';
import { AdminProblem } from '../http/problem.js';
import type { CircuitView, GroupView, Overview } from '../views.js';
import type { ViewOptions } from './input.js';
import { WatchedCircuit } from './watched-circuit.js';
import { WatchedGroup } from './watched-group.js';

/** A gateway's `Service`, or a program's circuit or group. */
export interface GuardedService {
  readonly circuit: Circuit | CircuitGroup;
  readonly upstream?: { readonly url: string };
}

type Watched = WatchedCircuit | WatchedGroup;

const SAMPLE_EVERY = 1_000;

/** The circuits and groups by name, each with its recent past. */
export class Circuits {
  #byService = new Map<GuardedService, Watched>();
  #byName = new Map<string, Watched>();
  readonly #sampling: NodeJS.Timeout;

  constructor(pendingFor: (circuit: Circuit | CircuitGroup) => number | null) {
    this.#sampling = setInterval(() => {
      for (const watched of this.#byName.values()) watched.sample(pendingFor(watched.circuit));
    }, SAMPLE_EVERY).unref();
  }

  show(services: readonly GuardedService[]): void {
    const before = this.#byService;
    this.#byService = new Map(services.map((service) => [service, before.get(service) ?? watch(service)]));
    this.#byName = new Map([...this.#byService.values()].map((watched) => [watched.circuit.name, watched]));
    for (const [service, watched] of before) if (!this.#byService.has(service)) watched.stop();
  }

  /** A circuit by its name, which in a group is `group:key`. */
  named(name: string): Circuit {
    const watched = this.#byName.get(name);
    if (watched instanceof WatchedGroup) {
      throw new AdminProblem(
        'BAD_REQUEST',
        `${JSON.stringify(name)} is a group; name one of its circuits, as ${name}:KEY.`,
      );
    }
    return watched?.circuit ?? this.#member(name).circuit;
  }

  /** `circuit` is one that `named` gave. */
  view(circuit: Circuit): CircuitView {
    const watched = this.#byName.get(circuit.name);
    if (watched instanceof WatchedCircuit) return watched.view({});
    return this.#member(circuit.name).group.memberView(circuit);
  }

  headlines(): Overview['headlines'] {
    return [...this.#byName.values()].map((watched) => watched.headline());
  }

  /** The views of all, or of the one that is named. Each is made only when it is asked for. */
  views(
    name: string | undefined,
    options: ViewOptions,
  ): { circuits: AsyncIterable<CircuitView>; groups: AsyncIterable<GroupView> } {
    const chosen = name === undefined ? [...this.#byName.values()] : [this.#byName.get(name)];
    const member = name === undefined || this.#byName.has(name) ? undefined : this.#member(name);
    async function* circuits() {
      if (member) yield member.group.memberView(member.circuit);
      for (const watched of chosen) if (watched instanceof WatchedCircuit) yield watched.view(options);
    }
    async function* groups() {
      for (const watched of chosen) if (watched instanceof WatchedGroup) yield watched.view(options);
    }
    return { circuits: circuits(), groups: groups() };
  }

  stop(): void {
    clearInterval(this.#sampling);
    this.show([]);
  }

  #member(name: string): { readonly group: WatchedGroup; readonly circuit: Circuit } {
    for (const group of this.#byName.values()) {
      if (!(group instanceof WatchedGroup)) continue;
      const circuit = group.member(name);
      if (circuit) return { group, circuit };
    }
    throw new AdminProblem('UNKNOWN_CIRCUIT', `There is no circuit ${JSON.stringify(name)}.`);
  }
}

function watch({ circuit, upstream }: GuardedService): Watched {
  return 'snapshot' in circuit ? new WatchedCircuit(circuit, upstream?.url) : new WatchedGroup(circuit);
}
