import type { Command } from 'commander';
import { AdminTokenError } from '../admin/guard.js';
import type { ListenAddress } from '../admin/listen-address.js';
import { assemble } from '../gateway/assemble.js';
import { orphanedStores } from '../gateway/config/default-store.js';
import { DEFAULT_LISTEN, type Plan } from '../gateway/plan.js';
import { ReloadError } from '../gateway/reload.js';
import { ProxyError, upstreamIn } from '../gateway/service/proxy.js';
import { UpstreamError } from '../gateway/service/upstream.js';
import { planShutdown } from '../gateway/shutdown.js';
import { DEFAULT_BACKLOG_STORE, parseBacklogStoreUrl, parseStoreUrl, StoreUrlError } from '../gateway/stores/url.js';
import { BacklogError, OptionError } from '../index.js';
import { planFromFile } from './check.js';
import { parseBodySize, parseDuration, parseListenAddress, parseStatuses } from './flags.js';
import { createLog } from './log.js';
import { listenToSignals } from './signals.js';

interface ServeFlags {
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
  backlog?: boolean;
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

/** Adds `recloser serve`. */
export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('run a gateway that guards HTTP services, each with a circuit')
    .argument('[file]', 'a recloser.yaml with services and routes, in place of the flags below')
    .option('--config <file>', 'the same, as a flag')
    .option('--upstream <url>', "the service's URL, such as http://127.0.0.1:4000")
    .option('--listen <host:port>', 'where clients connect (default: 127.0.0.1:8080)', parseListenAddress)
    .option('--admin <host:port>', 'where the dashboard, the admin API and the metrics are', parseListenAddress)
    .option('--access-log', 'log a line of JSON for each request')
    .option('--name <name>', 'the name of the circuit and its backlog (default: the URL, without credentials)')
    .option('--timeout <duration>', "the longest wait for an answer's headers (default: 10s)", parseDuration)
    .option('--failure-statuses <list>', 'the statuses that mean an outage (default: 5xx but 501)', parseStatuses)
    .option('--stale <duration>', 'in an outage, give a GET its last good answer, up to this age', parseDuration)
    .option('--store <url>', 'share the circuit with other gateways: redis://…, postgres://… or sqlite:PATH')
    .option('--backlog', 'store the writes that the service cannot take, answer 202, and replay them later')
    .option(
      '--backlog-store <url>',
      `where they are stored: postgres://… or sqlite:PATH (default: ${DEFAULT_BACKLOG_STORE})`,
    )
    .option('--backlog-max-body <size>', 'the largest body of a write (default: 10MiB)', parseBodySize)
    .option('--backlog-delivered-statuses <list>', 'the statuses besides 2xx that mean a write is done', parseStatuses)
    .hook('preAction', checkFlags)
    .action((_file: string | undefined, flags: ServeFlags, command: Command) =>
      serve(flags).catch((error) => command.error(`error: ${explain(error, flags)}`)),
    );
}

/** Refuses flags that would have no effect. No flag implies `--backlog`, since that changes what clients are told. */
function checkFlags(command: Command): void {
  const [file] = command.args;
  if (file !== undefined) {
    if (command.opts().config !== undefined) command.error('error: give one file, with or without --config');
    if (file.includes('://')) command.error("error: give a service's URL with --upstream");
    command.setOptionValue('config', file);
  }
  const { config, ...flags } = command.opts<ServeFlags>();
  const [other] = Object.keys(flags);
  if (config !== undefined) {
    if (other) command.error(`error: ${flagOf(other)} cannot go with --config; put that setting in the file`);
    return;
  }
  if (flags.upstream === undefined)
    command.error("error: give a service's URL with --upstream, or a file with --config");
  for (const key of ['backlogStore', 'backlogMaxBody', 'backlogDeliveredStatuses']) {
    if (key in flags && !flags.backlog) command.error(`error: ${flagOf(key)} does nothing without --backlog; add that`);
  }
}

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

function planFromFlags(flags: ServeFlags): Plan {
  const upstream = upstreamIn(process.env, flags.upstream as string);
  const { listen = DEFAULT_LISTEN, name = upstream.url, timeout, failureStatuses, stale } = flags;
  const backlog = { maxBody: flags.backlogMaxBody, deliveredStatuses: flags.backlogDeliveredStatuses };
  return {
    listen,
    admin: flags.admin && { listen: flags.admin, token: process.env.RECLOSER_ADMIN_TOKEN },
    accessLog: flags.accessLog,
    shutdown: planShutdown(process.env),
    store: flags.store === undefined ? undefined : parseStoreUrl(flags.store, '--store'),
    backlogStore: parseBacklogStoreUrl(flags.backlogStore ?? DEFAULT_BACKLOG_STORE, '--backlog-store'),
    services: [{ name, upstreams: [upstream], timeout, failureStatuses }],
    routes: [{ path: '/', service: name, stale, backlog: flags.backlog ? backlog : undefined }],
  };
}

async function serve(flags: ServeFlags): Promise<void> {
  const { stopped, onReload } = listenToSignals();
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

async function rereader(file: string | undefined): Promise<() => Plan> {
  if (file === undefined) {
    return () => {
      throw new ReloadError('this gateway was started with flags; start it with --config to be able to reload');
    };
  }
  const { loadConfig } = await import('../gateway/config/load.js');
  return () => loadConfig(file, process.env);
}

type SocketError = NodeJS.ErrnoException & { address?: string; hostname?: string; port?: number };

/** Puts a mistake in the settings into words. Anything else is a fault of ours, and keeps its stack. */
function explain(error: SocketError, { config }: ServeFlags): string {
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
