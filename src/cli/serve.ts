import { type Command, Option } from 'commander';
import { startGateway } from '../gateway/gateway.js';
import type { ListenAddress } from '../gateway/server.js';
import { Service } from '../gateway/service.js';
import { openStores } from '../gateway/stores/open.js';
import { DEFAULT_BACKLOG_STORE, parseBacklogStoreUrl, parseStoreUrl, StoreUrlError } from '../gateway/stores/url.js';
import { parseUpstream, UpstreamError } from '../gateway/upstream.js';
import { BacklogError, OptionError } from '../index.js';
import { parseBodySize, parseDuration, parseListenAddress, parseStatuses } from './flags.js';
import { createLog } from './log.js';

interface ServeFlags {
  upstream: string;
  listen: ListenAddress;
  name?: string;
  timeout?: number;
  failureStatuses?: number[];
  store?: string;
  backlog?: boolean;
  backlogStore?: string;
  backlogMaxBody?: number;
}

const DEFAULT_LISTEN = '127.0.0.1:8080';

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
    .description('run a gateway that guards an HTTP service with a circuit')
    .requiredOption('--upstream <url>', "the service's URL, such as http://127.0.0.1:4000")
    .addOption(
      new Option('--listen <host:port>', 'where clients connect; port 0 takes a free one')
        .argParser(parseListenAddress)
        .default(parseListenAddress(DEFAULT_LISTEN), DEFAULT_LISTEN),
    )
    .option('--name <name>', 'the name of the circuit and its backlog (default: the URL, without credentials)')
    .option('--timeout <duration>', "the longest wait for an answer's headers (default: 10s)", parseDuration)
    .option('--failure-statuses <list>', 'the statuses that mean an outage (default: 5xx but 501)', parseStatuses)
    .option('--store <url>', 'share the circuit with other gateways: redis://…, postgres://… or sqlite:PATH')
    .option('--backlog', 'store the writes that the service cannot take, answer 202, and replay them later')
    .option(
      '--backlog-store <url>',
      `where they are stored: postgres://… or sqlite:PATH (default: ${DEFAULT_BACKLOG_STORE})`,
    )
    .option('--backlog-max-body <size>', 'the largest body of a write (default: 10MiB)', parseBodySize)
    .hook('preAction', checkBacklogFlags)
    .action((flags: ServeFlags, command: Command) =>
      serve(flags).catch((error) => command.error(`error: ${explain(error, flags)}`)),
    );
}

/** `--backlog` is not implied, since it changes what clients are told. */
function checkBacklogFlags(command: Command): void {
  const { backlog, backlogStore, backlogMaxBody } = command.opts<ServeFlags>();
  if (backlog) return;
  if (backlogStore !== undefined) command.error('error: --backlog-store does nothing without --backlog; add that');
  if (backlogMaxBody !== undefined) command.error('error: --backlog-max-body does nothing without --backlog; add that');
}

async function serve(flags: ServeFlags): Promise<void> {
  const { upstream, listen, name, timeout, failureStatuses, backlogMaxBody } = flags;
  const log = createLog();
  const { store, backlogStore } = await openStores(
    flags.store === undefined ? undefined : parseStoreUrl(flags.store, '--store'),
    flags.backlog ? parseBacklogStoreUrl(flags.backlogStore ?? DEFAULT_BACKLOG_STORE, '--backlog-store') : undefined,
  );
  const service = new Service(parseUpstream(upstream), { name, timeout, failureStatuses, store });
  const stopped = stopSignal();
  const gateway = await startGateway({
    service,
    store,
    backlog: backlogStore && { store: backlogStore },
    listen,
    log,
    limits: { maxBody: backlogMaxBody },
  });
  const { url } = gateway;
  log.info({ url, upstream: service.upstream.url }, `Listening on ${url}, in front of ${service.upstream.url}`);

  const signal = await stopped;
  log.info({ signal }, `Stopping on ${signal}, once the requests in flight are done`);
  await gateway.close();
  log.info('Stopped');
}

/** The listeners stay, since one Ctrl-C comes twice under npm, and the second must not cut the draining short. */
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    process.on('SIGINT', resolve).on('SIGTERM', resolve);
  });
}

/** Puts a mistake in the flags into words. Anything else is a fault of ours, and keeps its stack. */
function explain(error: NodeJS.ErrnoException, { listen }: ServeFlags): string {
  if (error instanceof UpstreamError) return `--upstream ${error.message}`;
  if (error instanceof StoreUrlError) return error.message;
  if (error instanceof BacklogError) return `${error.message}; mend that, or give another with --backlog-store`;
  if (error instanceof OptionError) return `--${error.path.replace(/[A-Z]/g, '-$&').toLowerCase()} ${error.problem}`;
  if (error.syscall !== 'listen' && error.syscall !== 'getaddrinfo') throw error;
  const problem = LISTEN_PROBLEMS[error.code ?? ''] ?? error.message;
  return `cannot listen on ${listen.host}:${listen.port}: ${problem}; give another address with --listen`;
}
