import type { Command } from 'commander';
import { DEFAULT_BACKLOG_STORE } from '../gateway/stores/url.js';
import { otherRuntime } from '../support/runtime.js';
import { flagOf, parseBodySize, parseDuration, parseListenAddress, parsePaths, parseStatuses } from './flags.js';
import type { ServeFlags } from './run-gateway.js';
import { listenToSignals } from './signals.js';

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
    .option(
      '--backlog [paths...]',
      'store the writes under these paths that the service cannot take, answer 202, and replay them later (default: all paths)',
      parsePaths,
    )
    .option(
      '--backlog-store <url>',
      `where they are stored: postgres://… or sqlite:PATH (default: ${DEFAULT_BACKLOG_STORE})`,
    )
    .option(
      '--backlog-max-body <size>',
      'a write with a larger body gets 413 (default: none; a body over 10MiB is passed on, and never stored)',
      parseBodySize,
    )
    .option('--backlog-delivered-statuses <list>', 'the statuses besides 2xx that mean a write is done', parseStatuses)
    .hook('preAction', checkFlags)
    .action(async (_file: string | undefined, flags: ServeFlags, command: Command) => {
      if (otherRuntime) command.error(`error: the gateway cannot work in ${otherRuntime}; run it with Node`);
      const signals = listenToSignals();
      // Loaded only now, so that the other commands start without the gateway.
      const { explain, runGateway } = await import('./run-gateway.js');
      await runGateway(flags, signals).catch((error) => command.error(`error: ${explain(error, flags)}`));
    });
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
