// What `recloser serve` does, once serve.ts has checked its flags.
import { AdminTokenError } from '../admin/http/guard.js';
import type { ListenAddress } from '../admin/http/listen-address.js';
import { assemble } from '../gateway/assemble.js';
import { orphanedStores } from '../gateway/config/default-store.js';
import { DEFAULT_LISTEN, type Plan } from '../gateway/plan.js';
import { ReloadError } from '../gateway/reload.js';
import { normalPath } from '../gateway/router.js';
import { ProxyError, upstreamIn } from '../gateway/service/proxy.js';
import { UpstreamError } from '../gateway/service/upstream.js';
import { planShutdown } from '../gateway/shutdown.js';
import { DEFAULT_BACKLOG_STORE, parseBacklogStoreUrl, parseStoreUrl, StoreUrlError } from '../gateway/stores/url.js';
import { BacklogError, OptionError } from '../index.js';
import { planFromFile } from './config.js';
import { flagOf } from './flags.js';
import { createLog } from './log.js';
import type { Signals } from './signals.js';

export interface ServeFlags {
  config?: string;
  upstream?: string;
  listen?: ListenAddress;
  admin?: ListenAddress;
  accessLog?: boolean;
  name?: string;
  timeout?: number;
  failureStatuses?: number[];
  stale?: number;
  store?: string;
  backlog?: true | string[];
  backlogStore?: string;
  backlogMaxBody?: number;
  backlogDeliveredStatuses?: number[];
}

const LISTEN_PROBLEMS: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EACCES: 'this user may not open that port',
  EADDRNOTAVAIL: 'this machine has no such address',
  ENOTFOUND: 'no such host is known',
};

function planFromFlags(flags: ServeFlags): Plan {
  const upstream = upstreamIn(process.env, flags.upstream as string);
  const { listen = DEFAULT_LISTEN, name = upstream.url, timeout, failureStatuses, stale } = flags;
  const backlog = { maxBody: flags.backlogMaxBody, deliveredStatuses: flags.backlogDeliveredStatuses };
  // The paths share one backlog, which has the same name as without them, so it keeps what an earlier run has stored.
  const stored = flags.backlog === true ? ['/'] : (flags.backlog ?? []).map(normalPath);
  const paths = [...new Set(['/', ...stored])];
  return {
    listen,
    admin: flags.admin && { listen: flags.admin, token: process.env.RECLOSER_ADMIN_TOKEN },
    accessLog: flags.accessLog,
    shutdown: planShutdown(process.env),
    store: flags.store === undefined ? undefined : parseStoreUrl(flags.store, '--store'),
    backlogStore: parseBacklogStoreUrl(flags.backlogStore ?? DEFAULT_BACKLOG_STORE, '--backlog-store'),
    services: [{ name, upstreams: [upstream], timeout, failureStatuses }],
    routes: paths.map((path) => ({ path, service: name, stale, backlog: stored.includes(path) ? backlog : undefined })),
  };
}

/** Starts the gateway that the flags describe, and resolves once a signal has stopped it. */
export async function runGateway(flags: ServeFlags, { stopped, onReload }: Signals): Promise<void> {
  const plan = flags.config === undefined ? planFromFlags(flags) : await planFromFile(flags.config);
  const log = createLog();
  for (const store of flags.config === undefined ? [] : orphanedStores(flags.config)) {
    if (store === plan.backlogStore.target) continue;
    log.warn({ store }, `${store} belongs to a config that is gone. To replay what it holds, give it as backlogStore`);
  }
  const { gateway, reload } = await assemble(plan, await rereader(flags.config), log);
  const { url, adminUrl } = gateway;
  if (adminUrl) log.info({ admin: adminUrl }, `The dashboard and the admin API are at ${adminUrl}`);
  const upstream = plan.services.flatMap(({ upstreams }) => upstreams.map((each) => each.url)).join(', ');
  log.info({ url, upstream }, `Listening on ${url}, in front of ${upstream}`);
  // A reload that fails has logged why.
  onReload(() => void reload().catch(() => {}));

  const signal = await stopped;
  log.info({ signal }, `Stopping on ${signal}, once the requests in flight are done`);
  await gateway.close();
}

async function rereader(file: string | undefined): Promise<() => Promise<Plan>> {
  if (file === undefined) {
    return async () => {
      throw new ReloadError('this gateway was started with flags; start it with --config to be able to reload');
    };
  }
  const { readConfig } = await import('../gateway/config/load.js');
  return () => readConfig(file, process.env);
}

type SocketError = NodeJS.ErrnoException & { address?: string; hostname?: string; port?: number };

/** Puts a mistake in the settings into words. Anything else is a fault of ours, and keeps its stack. */
export function explain(error: SocketError, { config }: ServeFlags): string {
  const setting = (key: string): string => (config === undefined ? flagOf(key) : key);
  if (error instanceof UpstreamError) return `--upstream ${error.message}`;
  if ([StoreUrlError, ProxyError, AdminTokenError].some((kind) => error instanceof kind)) return error.message;
  if (error instanceof BacklogError)
    return `${error.message}; mend that, or give another with ${setting('backlogStore')}`;
  if (error instanceof OptionError) return `${setting(error.path)} ${error.problem}`;
  if (error.syscall !== 'listen' && error.syscall !== 'getaddrinfo') throw error;
  const place = [error.address ?? error.hostname, error.port].filter(Boolean).join(':');
  const problem = LISTEN_PROBLEMS[error.code ?? ''] ?? error.message;
  return `cannot listen on ${place}: ${problem}; give another address with ${setting('listen')} or ${setting('admin')}`;
}
