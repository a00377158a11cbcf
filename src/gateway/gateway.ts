import type { AdminSettings, Shown } from '../admin/admin.js';
import type { KeysView } from '../admin/backlog-views.js';
import type { UnusedBacklogs } from '../admin/backlogs/backlogs.js';
import { AdminProblem } from '../admin/http/problem.js';
import type { AdminPort } from '../admin/port.js';
import type { DisposeOptions } from '../index.js';
import { logReplay, watchAccess } from './access-log.js';
import { Bodies } from './backlog/bodies.js';
import { REDACTION } from './backlog/redaction.js';
import type { RequestBacklog } from './backlog/request-backlog.js';
import { findUnused } from './backlog/unused.js';
import { GatewayServer } from './client/server.js';
import { Forwarder } from './forward.js';
import { type Applied, Parts, type PartsPlan, type Surroundings } from './parts.js';
import type { Plan } from './plan.js';
import { ReloadError } from './reload.js';
import { RequestCounts } from './request-counts.js';
import type { Service } from './service/service.js';
import { DEFAULT_SHUTDOWN, describeStop, type LastLine, windDown } from './shutdown.js';
import { isStoreOutage, waitForStore } from './stores/outage.js';
import { TroubleLog } from './trouble-log.js';

/** A plan whose store for backlogs has been opened. */
export interface GatewayPlan extends PartsPlan, Pick<Plan, 'listen'>, Partial<Pick<Plan, 'admin' | 'shutdown'>> {}

export interface GatewayOptions
  extends GatewayPlan,
    Pick<Surroundings, 'log'>,
    Partial<Pick<Surroundings, 'store' | 'limits'>>,
    Pick<AdminSettings, 'reload'> {}

/** A running gateway. It owns the stores that it is given. */
export class Gateway {
  /** Where clients reach it. */
  url = '';
  readonly #options: GatewayOptions;
  readonly #troubles: TroubleLog;
  readonly #parts: Parts;
  readonly #server: GatewayServer;
  /** Missing without an admin port, where nobody could read them. */
  readonly #requests: RequestCounts | undefined;
  readonly #stopping = new AbortController();
  #plan: GatewayPlan;
  #admin: AdminPort | undefined;
  #unused: UnusedBacklogs | undefined;
  #isWaitingForStore = false;

  /** Resolves once it listens. It rejects if the backlogs' store refuses it, but not if that store is down. */
  static async start(options: GatewayOptions): Promise<Gateway> {
    const gateway = new Gateway(options);
    try {
      await gateway.#open();
      return gateway;
    } catch (error) {
      gateway.#stopping.abort(error);
      await gateway.#dispose();
      throw error;
    }
  }

  private constructor(options: GatewayOptions) {
    const { store, limits, listen, log } = options;
    const troubles = new TroubleLog(log);
    const parts = new Parts({ store, bodies: new Bodies(limits, troubles), limits, log });
    const { forward } = new Forwarder(() => parts.table, limits, troubles);
    this.#server = new GatewayServer(
      (request, response) => parts.track(forward(request, response)),
      limits,
      troubles,
      listen.tls,
    );
    this.#requests = options.admin && new RequestCounts();
    this.#requests?.show(options.routes);
    this.#server.onRequest = (response) => watchAccess(response, parts.table, this.#requests);
    this.#options = options;
    this.#plan = options;
    this.#troubles = troubles;
    this.#parts = parts;
  }

  get adminUrl(): string | undefined {
    return this.#admin?.url;
  }

  get services(): Service[] {
    return [...this.#parts.services.values()];
  }

  get backlogs(): readonly RequestBacklog[] {
    return this.#parts.table.backlogs;
  }

  get unusedBacklogs(): readonly string[] {
    return this.#unused?.names ?? [];
  }

  /** Serves later requests by `plan`, which must have the same ports. If it rejects, nothing has changed. */
  async apply(plan: GatewayPlan): Promise<void> {
    const applied = await this.#parts.apply(plan, this.#stopping.signal);
    this.#plan = plan;
    this.#requests?.show(plan.routes);
    if (plan.listen.tls) this.#server.setCertificate(plan.listen.tls);
    if (plan.admin) this.#admin?.setAccess(plan.admin, plan.admin.listen.tls);
    this.#admin?.show(this.#shown());

    // The plan is in force, so it is too late to refuse it.
    await this.#announce(applied).catch((error) => void this.#waitForStore(error));
    // A request that was under way may yet be stored, in a backlog whose route has gone.
    void this.#parts.retired.then(() => this.#findUnused());
  }

  /** Turns unready, winds down as shutdown.ts describes, frees everything, and logs what is still stored. */
  async close(): Promise<void> {
    const { log } = this.#options;
    const { shutdown: settings = DEFAULT_SHUTDOWN, backlogStore } = this.#plan;
    this.#stopping.abort(new ReloadError('the gateway is stopping'));
    const { retired } = this.#parts;
    await windDown({ server: this.#server, settings, backlogs: this.backlogs, retired, backlogStore, log });
    // The deliveries in flight have had their time.
    const { level, fields, message } = await this.#dispose({ grace: 0 });
    log[level](fields, message);
  }

  async #open(): Promise<void> {
    const { admin, listen, reload, log } = this.#options;
    await this.#announce(await this.#parts.apply(this.#plan, this.#stopping.signal)).catch((error) => {
      if (!isStoreOutage(error.cause ?? error)) throw error;
      void this.#waitForStore(error);
    });
    const isReady = (): boolean => this.url !== '' && !this.#stopping.signal.aborted;
    const { refusals } = this.#troubles;
    if (admin) {
      // Loaded only now, so that a gateway without the port starts without prom-client and the dashboard.
      const { openAdminPort } = await import('../admin/port.js');
      const settings = { ...admin, ...this.#shown(), redaction: REDACTION, refusals, isReady, reload, log };
      this.#admin = await openAdminPort({ ...settings, requests: this.#requests, keys: () => this.#countKeys() });
    }
    this.url = await this.#server.listen(listen);
  }

  /** The stores close last, since backlogs and circuits write to them as they are disposed of. */
  async #dispose(options?: DisposeOptions): Promise<LastLine> {
    const { backlogStore } = this.#plan;
    await this.#parts.dispose(options);
    const lastLine = await describeStop(backlogStore);
    await this.#admin?.close();
    await Promise.all([...new Set([this.#options.store, backlogStore])].map((opened) => opened?.close()));
    this.#troubles.flush();
    return lastLine;
  }

  /** Logs what the store holds, in the backlogs that were opened and in those that no route uses. Rejects if it cannot. */
  async #announce({ opened, outage }: Applied): Promise<void> {
    for (const backlog of opened) this.#logReplays(backlog);
    const location = this.#plan.backlogStore?.location as string;
    const started = Promise.all(opened.map(({ reporter }) => reporter.start(location)));
    if (outage) {
      // The backlogs would take seconds to meet the same error.
      started.catch(() => {});
      throw outage;
    }
    await started;
    await this.#findUnused();
  }

  #logReplays({ entries, circuit }: RequestBacklog): void {
    entries.on('attempt', (attempt) => {
      const { accessLog } = this.#parts.table;
      if (accessLog) logReplay(accessLog, entries.name, circuit.name, attempt);
    });
  }

  async #waitForStore(error: unknown): Promise<void> {
    const { backlogStore: store } = this.#plan;
    if (store === undefined || this.#isWaitingForStore) return;
    const check = async (): Promise<void> => {
      await store.backlogs();
      await Promise.all(this.backlogs.map(({ entries }) => entries.stats()));
    };
    this.#isWaitingForStore = true;
    await waitForStore({ location: store.location, error }, check, this.#stopping.signal, this.#options.log);
    this.#isWaitingForStore = false;
    await this.#findUnused();
  }

  async #findUnused(): Promise<void> {
    const { backlogStore } = this.#plan;
    const { signal } = this.#stopping;
    if (backlogStore === undefined || signal.aborted || this.#isWaitingForStore) return;
    const isInUse = (name: string): boolean => this.backlogs.some(({ entries }) => entries.name === name);
    this.#unused = await findUnused(backlogStore, isInUse, this.#unused?.names ?? [], this.#options.log);
    if (!signal.aborted) this.#admin?.show(this.#shown());
  }

  async #countKeys(): Promise<KeysView> {
    const { backlogStore } = this.#plan;
    if (backlogStore === undefined) return { keys: [], unencrypted: { entries: 0, results: 0 } };
    return backlogStore.keyring.view().catch((error: Error) => {
      throw new AdminProblem('BACKLOG_STORE_FAILED', `The store cannot be read: ${error.message}.`);
    });
  }

  #shown(): Shown {
    return { services: this.services, backlogs: this.backlogs, unused: this.#unused };
  }
}
