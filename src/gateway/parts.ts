// What becomes of each part of a gateway when a new plan takes the place of the old. Parts are known by their names.
//
//   a service in both plans       takes the new settings, and keeps its circuit and the hosts that are unchanged
//   a backlog in both, unchanged  goes on as it is
//   a backlog with new options    is opened again. The two share its entries for a moment, as two gateways would
//   a part of the old plan only   finishes the requests that were routed to it, and is then closed
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { storeFailed } from '../backlog/errors.js';
import type { BacklogStore } from '../backlog/store.js';
import type { DisposeOptions } from '../index.js';
import { UnderWay } from '../support/under-way.js';
import type { Bodies } from './backlog/bodies.js';
import { RequestBacklog } from './backlog/request-backlog.js';
import { logCircuit } from './circuit-log.js';
import type { Limits, Plan, RoutePlan, ServicePlan } from './plan.js';
import { backlogNameOf, buildRouteTable, type RouteTable, type RouteTablePlan } from './route-table.js';
import { Service } from './service/service.js';
import { withoutOperations } from './stores/encryption/circuits.js';
import { afterHolds, holdsIn } from './stores/holds.js';
import type { OpenedBacklogStore, OpenedStore } from './stores/open.js';
import { checkStore, isStoreOutage } from './stores/outage.js';

export interface PartsPlan extends RouteTablePlan, Pick<Plan, 'services' | 'backlogKeys'> {
  /** Required if a route has a backlog. Once a plan has had one, every later plan has the same. */
  readonly backlogStore?: OpenedBacklogStore | undefined;
  /** Where the circuits keep their holds, if they are not shared. */
  readonly holdStore?: OpenedStore | undefined;
}

export interface Applied {
  /** The backlogs that were opened, which have begun to replay. */
  readonly opened: readonly RequestBacklog[];
  /** The error of the backlogs' store, if that is down. */
  readonly outage: unknown;
}

/** What is the same for every plan. */
export interface Surroundings {
  /** Where the circuits are shared. */
  readonly store: OpenedStore | undefined;
  readonly bodies: Bodies;
  readonly limits: Limits | undefined;
  readonly log: Logger;
}

/** What the routes that share a backlog have in common. */
type BacklogPlan = Pick<RoutePlan, 'service' | 'backlog' | 'timeout'>;

/** A gateway's services and backlogs, and the route table over them. */
export class Parts {
  /** For the requests that arrive now. It is set once the first plan has been applied. */
  table!: RouteTable;
  services: ReadonlyMap<string, Service> = new Map();
  readonly #surroundings: Surroundings;
  #backlogs = new Map<string, RequestBacklog>();
  /** The plans' `backlogStore`, as the backlogs use it. */
  #store: BacklogStore | undefined;
  #isEncrypted = false;
  #backlogPlans = new Map<string, BacklogPlan>();
  /** The requests that were routed by the current table, and have yet to get their answer's headers. */
  #requests = new UnderWay();
  /** Parts of earlier plans that are still at work. */
  readonly #retiring = { services: new Set<Service>(), backlogs: new Set<RequestBacklog>() };
  #retired: Promise<unknown> = Promise.resolve();

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  /** Resolves when the requests of all earlier tables are answered or stored. */
  get retired(): Promise<unknown> {
    return this.#retired;
  }

  /** Keeps the parts of the current table open until `answering` settles. */
  track(answering: Promise<void>): Promise<void> {
    return this.#requests.track(answering);
  }

  /**
   * Applies a plan in one step. It rejects, and changes nothing, if the store refuses a new backlog or if `signal`
   * aborts first.
   */
  async apply(plan: PartsPlan, signal: AbortSignal): Promise<Applied> {
    const backlogPlans = new Map<string, BacklogPlan>(
      plan.routes.flatMap((route) =>
        route.backlog
          ? [[backlogNameOf(route), { service: route.service, backlog: route.backlog, timeout: route.timeout }]]
          : [],
      ),
    );
    const isKept = (name: string): boolean => isDeepStrictEqual(backlogPlans.get(name), this.#backlogPlans.get(name));
    const toOpen = [...backlogPlans].filter(([name]) => !isKept(name));
    const { services, outage } = await this.#prepare(plan, toOpen[0]?.[0], signal);

    // Nothing waits or fails from here on, so no request meets a mixture of two plans.
    for (const { name, upstreams, ...settings } of plan.services)
      this.services.get(name)?.configure(upstreams, settings);
    // The circuits that are older than the store join it now.
    if (plan.holdStore) for (const { contract } of services.values()) contract.join(holdsIn(plan.holdStore));
    const backlogs = new Map([...this.#backlogs].filter(([name]) => isKept(name)));
    const removed = missingFrom(services, this.services);
    this.services = services;
    this.#backlogPlans = backlogPlans;
    this.#isEncrypted = Boolean(plan.backlogKeys?.length);
    this.#store ??= plan.backlogStore && this.#forBacklogs(plan.backlogStore, plan.holdStore);
    const { bodies, limits, log } = this.#surroundings;
    const opened = toOpen.map(([name, { service, backlog, timeout }]) => {
      const options = { ...backlog, name, timeout, store: this.#store as BacklogStore };
      return new RequestBacklog(services.get(service) as Service, options, bodies, log);
    });
    for (const backlog of opened) backlogs.set(backlog.entries.name, backlog);
    this.#retire(removed, missingFrom(backlogs, this.#backlogs));

    this.table = buildRouteTable(plan, { services, backlogs, bodies, limits, log }, this.table);
    this.#backlogs = backlogs;
    return { opened, outage };
  }

  /** The backlogs go first. They store the requests that are still being tried, whose attempts a service would end. */
  async dispose(options?: DisposeOptions): Promise<void> {
    const backlogs = [...this.#backlogs.values(), ...this.#retiring.backlogs];
    await Promise.all(backlogs.map((backlog) => backlog.dispose(options)));
    await Promise.all([...this.services.values(), ...this.#retiring.services].map((service) => service.dispose()));
  }

  /** Does all that takes time or may fail, and gives the plan's services. Those that exist already are not changed yet. */
  async #prepare(
    plan: PartsPlan,
    newBacklog: string | undefined,
    signal: AbortSignal,
  ): Promise<{ services: Map<string, Service>; outage: unknown }> {
    const services = new Map(
      plan.services.map((each) => [each.name, this.services.get(each.name) ?? this.#add(each, plan)]),
    );
    const added = missingFrom(this.services, services);
    try {
      // Each circuit learns its fleet's state first, so that a gateway that starts during an outage sends nothing.
      const reading = added.map(({ circuit }) => circuit.ready());
      const [outage] = await Promise.all([this.#findOutage(plan.backlogStore, newBacklog), ...reading]);
      signal.throwIfAborted();
      return { services, outage };
    } catch (error) {
      await Promise.all(added.map((service) => service.dispose()));
      throw error;
    }
  }

  /** Resolves with the store's error if it is down. Any other error of the store refuses a plan that has a new backlog. */
  async #findOutage(store: OpenedBacklogStore | undefined, newBacklog: string | undefined): Promise<unknown> {
    try {
      if (store) await checkStore(store);
      return undefined;
    } catch (error) {
      // A store that a reload brings has to answer, since only a restart could correct its address afterwards.
      const isFromReload = this.services.size > 0 && this.#store === undefined;
      if (isStoreOutage(error) && !isFromReload) return error;
      if (newBacklog !== undefined) throw storeFailed(newBacklog, error);
      return undefined;
    }
  }

  /** A replay waits for a hold that is in its own store. The loss of a separate store for circuits must not stop it. */
  #forBacklogs(store: OpenedBacklogStore, holdStore = this.#surroundings.store): BacklogStore {
    if (holdStore !== store) return store;
    const serviceOf = (backlog: string) => this.services.get((this.#backlogPlans.get(backlog) as BacklogPlan).service);
    return afterHolds(store, (backlog) => (serviceOf(backlog) as Service).circuit);
  }

  #add({ upstreams, ...options }: ServicePlan, { holdStore }: PartsPlan): Service {
    const { store, log } = this.#surroundings;
    const shared = store ? withoutOperations(store, () => this.#isEncrypted) : holdStore && holdsIn(holdStore);
    const service = new Service(upstreams, { store: shared, log, ...options });
    logCircuit(service.circuit, store, log);
    return service;
  }

  #retire(services: readonly Service[], backlogs: readonly RequestBacklog[]): void {
    const retiring = this.#retiring;
    for (const service of services) retiring.services.add(service);
    for (const backlog of backlogs) retiring.backlogs.add(backlog);
    // A request or a backlog of any earlier table may still be using these parts.
    const work = [this.#retired, this.#requests.idle(), ...backlogs.map(({ entries }) => entries.stopReplay())];
    this.#requests = new UnderWay();
    this.#retired = Promise.all(work).then(async () => {
      await Promise.all(backlogs.map((backlog) => backlog.dispose().then(() => retiring.backlogs.delete(backlog))));
      // A stream may go on for days, so later reloads do not wait for this.
      for (const service of services) void service.close().then(() => retiring.services.delete(service));
    });
  }
}

/** The parts in `all` that `kept` does not have. */
function missingFrom<Part>(kept: ReadonlyMap<string, Part>, all: ReadonlyMap<string, Part>): Part[] {
  return [...all].flatMap(([name, part]) => (kept.get(name) === part ? [] : [part]));
}
