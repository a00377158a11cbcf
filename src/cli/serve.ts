import { type Command, Option } from 'commander';
import { startGateway } from '../gateway/gateway.js';
import type { ListenAddress } from '../gateway/server.js';
import { Service } from '../gateway/service.js';
import { parseUpstream, UpstreamError } from '../gateway/upstream.js';
import { OptionError } from '../index.js';
import { parseDuration, parseListenAddress, parseStatuses } from './flags.js';
import { createLog } from './log.js';

interface ServeFlags {
  upstream: string;
  listen: ListenAddress;
  name?: string;
  timeout?: number;
  failureStatuses?: number[];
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
    .option('--name <name>', "the circuit's name (default: the URL, without credentials)")
    .option('--timeout <duration>', "the longest wait for an answer's headers (default: 10s)", parseDuration)
    .option('--failure-statuses <list>', 'the statuses that mean an outage (default: 5xx but 501)', parseStatuses)
    .action((flags: ServeFlags, command: Command) =>
      serve(flags).catch((error) => command.error(`error: ${explain(error, flags)}`)),
    );
}

async function serve({ upstream, listen, ...circuitOptions }: ServeFlags): Promise<void> {
  const log = createLog();
  const service = new Service(parseUpstream(upstream), circuitOptions);
  const gateway = await startGateway({ service, listen, log });
  const stopped = stopSignal();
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
  if (error instanceof OptionError) return `--${error.path.replace(/[A-Z]/g, '-$&').toLowerCase()} ${error.problem}`;
  if (error.syscall !== 'listen' && error.syscall !== 'getaddrinfo') throw error;
  const problem = LISTEN_PROBLEMS[error.code ?? ''] ?? error.message;
  return `cannot listen on ${listen.host}:${listen.port}: ${problem}; give another address with --listen`;
}
