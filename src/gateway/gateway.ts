import { type Admin, startAdmin } from '../admin/admin.js';
import type { ListenAddress } from '../admin/listen-address.js';
import { Bodies } from './backlog/bodies.js';
import { REDACTION } from './backlog/redaction.js';
import type { RequestBacklog } from './backlog/request-backlog.js';
import { findUnused } from './backlog/unused.js';
import { GatewayServer } from './client/server.js';
import { Forwarder } from './forward.js';
import type { Limits, Plan } from './plan.js';
import { openRouteTable, type RouteTable, type RouteTableOptions } from './route-table.js';
import { DEFAULT_SHUTDOWN, describeStop, type LastLine, windDown } from './shutdown.js';
import { TroubleLog } from './trouble-log.js';

/** What a gateway is made of. It owns the services and the stores from here on. */
export interface GatewayOptions
  extends RouteTableOptions,
    Partial<Pick<Plan, 'admin' | 'shutdown' | 'trustedProxies'>> {
  readonly listen: ListenAddress;
  readonly limits?: Limits;
}

/** A running gateway. */
export interface Gateway {
  /** Where clients reach it. */
  readonly url: string;
  readonly adminUrl: string | undefined;
  readonly backlogs: readonly RequestBacklog[];
  /** Turns unready, winds down as shutdown.ts describes, frees everything, and logs what is still stored. */
  close(): Promise<void>;
}

/** Puts a server in front of the services, and resolves once it listens. It rejects if a backlog's store is unusable. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { store, backlogStore, log, limits, trustedProxies } = options;
  const troubles = new TroubleLog(log);
  let table: RouteTable | undefined;
  let admin: Admin | undefined;
  let isReady = false;
  // The stores close last, since backlogs and circuits write to them as they are disposed of.
  const dispose = async (): Promise<LastLine> => {
    await table?.dispose();
    const lastLine = await describeStop(backlogStore);
    await admin?.close();
    await Promise.all([...new Set([store, backlogStore])].map((opened) => opened?.close()));
    troubles.flush();
    return lastLine;
  };

  try {
    table = await openRouteTable(options, new Bodies(limits, troubles));
    const { services, backlogs } = table;
    const forwarder = new Forwarder(() => table as RouteTable, { streams: limits?.streams, trustedProxies }, troubles);
    const server = new GatewayServer(forwarder.forward, limits, troubles, options.listen.tls);
    server.onRequest = (response) => table?.accessLog?.watch(response);
    const inUse = new Set(backlogs.map(({ entries }) => entries.name));
    const unused = backlogStore && (await findUnused(backlogStore, inUse, log));
    const shown = { services, backlogs, unused, redaction: REDACTION, refusals: troubles.refusals };
    admin = options.admin && (await startAdmin({ ...options.admin, ...shown, isReady: () => isReady, log }));

    const url = await server.listen(options.listen);
    isReady = true;
    const close = async (): Promise<void> => {
      isReady = false;
      const settings = () => options.shutdown ?? DEFAULT_SHUTDOWN;
      await windDown({ server, settings, backlogs: () => backlogs, backlogStore, log });
      const { level, fields, message } = await dispose();
      log[level](fields, message);
    };
    return { url, adminUrl: admin?.url, backlogs, close };
  } catch (error) {
    await dispose();
    throw error;
  }
}
