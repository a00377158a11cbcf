// How a gateway stops once it has turned unready. With `delay: 5s` and `timeout: 15s`:
//
//    0 s  It serves as usual, since its balancer has yet to hear. Each answer asks the client to close its connection.
//    5 s  It closes its port. The requests under way go on, and so does the replay of a store on this machine.
//         Once those requests are done, it ends the WebSockets and event streams, whose clients reconnect.
//   17 s  It starts no more replays, so that the last ones can end. It ends any WebSocket or event stream that is left.
//   20 s  It cuts what is left.
//
// After the delay, it goes on to the next step as soon as there is nothing to wait for.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { monotonicClock } from '../support/clock.js';
import { within } from '../support/within.js';
import type { RequestBacklog } from './backlog/request-backlog.js';
import type { GatewayServer } from './client/server.js';
import type { Environment } from './service/proxy.js';
import type { OpenedBacklogStore } from './stores/open.js';

/** Times are in milliseconds. The timeout starts when the delay ends. */
export interface ShutdownSettings {
  readonly delay: number;
  readonly timeout: number;
  /** Whether a store on this machine is still replayed after the port has closed. */
  readonly finishesReplay: boolean;
}

export const DEFAULT_SHUTDOWN: ShutdownSettings = { delay: 0, timeout: 15_000, finishesReplay: false };

/**
 * Kubernetes sends SIGTERM while it is still taking the pod out of its balancers, and SIGKILL 30 s later.
 * This and the timeout leave 10 s of that to close the stores, even if they hang.
 */
const KUBERNETES_DELAY = 5_000;
/** The part of the timeout in which replays may start. One that is cut has to be repeated. */
const REPLAY_SHARE = 0.8;
/** A replay that delivers nothing for this long is failing or backing off, or is another process's to do. */
const STALLED_AFTER = 3_000;
const CHECK_EVERY = 50;
const COUNT_WITHIN = 2_000;

/** Fills in the defaults for the place where the gateway runs. */
export function planShutdown(
  env: Environment,
  given: { delay?: number | undefined; timeout?: number | undefined } = {},
): ShutdownSettings {
  const isPod = Boolean(env.KUBERNETES_SERVICE_HOST);
  const { delay = isPod ? KUBERNETES_DELAY : DEFAULT_SHUTDOWN.delay, timeout = DEFAULT_SHUTDOWN.timeout } = given;
  // A pod's file may go with it, and a delay means that a balancer has other gateways to send to. Any other gateway may
  // be the only one. Its clients are refused until the next process starts, and that process can do the replay.
  return { delay, timeout, finishesReplay: isPod || delay > 0 };
}

/** The parts of a gateway that stops. */
export interface Stopping {
  readonly server: GatewayServer;
  readonly settings: ShutdownSettings;
  readonly backlogs: readonly RequestBacklog[];
  /** Resolves when the backlogs that a reload has replaced have finished their deliveries. */
  readonly retired: Promise<unknown>;
  readonly backlogStore: OpenedBacklogStore | undefined;
  readonly log: Logger;
}

/** Resolves when the server is closed, and the work under way has ended or has had its time. */
export async function windDown({ server, settings, backlogs, retired, backlogStore, log }: Stopping): Promise<void> {
  const { delay, timeout, finishesReplay } = settings;
  server.endKeepAlive();
  if (delay > 0) {
    log.info({ delay }, `Not ready, but serving for ${delay / 1_000} s more, until balancers stop sending`);
    await sleep(delay);
  }

  const stopReplays = (): Promise<unknown> => Promise.all(backlogs.map(({ entries }) => entries.stopReplay()));
  // Any other gateway can replay what is in a database server, but a file may never be opened again.
  const replayFor = finishesReplay && backlogStore?.isLocal ? timeout * REPLAY_SHARE : 0;
  const lastCall = new AbortController();
  const timer = setTimeout(() => lastCall.abort(), replayFor);
  lastCall.signal.onabort = stopReplays;

  await server.close(async () => {
    // The requests come first, since any of them may yet be stored.
    await Promise.all(backlogs.map((backlog) => backlog.idle()));
    if (replayFor > 0) await Promise.all(backlogs.map((backlog) => whileReplaying(backlog, lastCall.signal)));
    await Promise.all([stopReplays(), retired]);
  }, timeout);
  clearTimeout(timer);
}

/** Resolves when the backlog has nothing to deliver, its circuit is open, its replay has stalled, or `signal` aborts. */
async function whileReplaying({ entries, circuit }: RequestBacklog, signal: AbortSignal): Promise<void> {
  let isDrained = false;
  let deliveredAt = performance.now();
  const stopListening = entries.on('replayed', () => (deliveredAt = performance.now()));
  // It rejects if the backlog is disposed of first, and then nobody is waiting.
  const drained = entries.drained().then(
    () => (isDrained = true),
    () => {},
  );
  while (!isDrained && !signal.aborted) {
    const { state, inFlight } = circuit.snapshot();
    if (state === 'open' || (inFlight === 0 && performance.now() - deliveredAt > STALLED_AFTER)) break;
    await Promise.race([drained, sleep(CHECK_EVERY)]);
  }
  stopListening();
}

/** The last line of the log. */
export interface LastLine {
  readonly level: 'info' | 'warn';
  readonly fields: object;
  readonly message: string;
}

/** Says what the store still holds, in all its backlogs. Call it after they are disposed of, and before it closes. */
export async function describeStop(store: OpenedBacklogStore | undefined): Promise<LastLine> {
  if (store === undefined) return { level: 'info', fields: {}, message: 'Stopped' };
  const { location, isLocal } = store;
  const counting = store.backlogs().catch(() => undefined);
  const backlogs = await within(monotonicClock, COUNT_WITHIN, counting, () => undefined);
  const wayOut = isLocal
    ? 'Keep that file: start a gateway on it again, or run ' +
      `recloser backlog move --from sqlite:${location} --to URL`
    : 'They wait there for any gateway that has their routes';
  if (backlogs === undefined) {
    const message = `Stopped. ${location} did not answer, and may still hold requests. ${wayOut}`;
    return { level: 'warn', fields: { store: location }, message };
  }

  const total = (state: 'pending' | 'dead'): number => backlogs.reduce((sum, backlog) => sum + backlog[state], 0);
  const fields = { store: location, pending: total('pending'), dead: total('dead'), backlogs };
  if (fields.pending + fields.dead === 0) {
    return { level: 'info', fields, message: `Stopped. No request is left in ${location}` };
  }
  const message = `Stopped. ${location} still holds ${fields.pending} pending and ${fields.dead} dead. ${wayOut}`;
  return { level: isLocal ? 'warn' : 'info', fields, message };
}
