// The built command, and a service for it to guard, each as a process of its own.
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';

export const RECLOSER = resolve('dist/cli/main.js');

/**
 * Starts a script. `ended` resolves with its exit code and all that it printed.
 * With `fileBlocks`, none of its files can grow past that size, as on a full disk.
 */
export function runNode(args, { fileBlocks, ...options } = {}) {
  const child = fileBlocks
    ? spawn('sh', ['-c', `ulimit -f ${fileBlocks} && exec "$@"`, 'sh', process.execPath, ...args], options)
    : spawn(process.execPath, args, options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  onTestFinished(() => void child.kill());
  return { child, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

/** Starts `recloser serve` on a free port, and waits until it listens. `log` grows with its JSON lines. */
export function serve(...flags) {
  return serveWith({}, ...flags);
}

/** As `serve`, with the options of `runNode`. */
export function serveWith(options, ...flags) {
  return whenListening(runNode([RECLOSER, 'serve', '--listen', '127.0.0.1:0', ...flags], options));
}

/** As `serve`, with a config file. */
export function serveConfig(file) {
  return whenListening(runNode([RECLOSER, 'serve', file]));
}

async function whenListening({ child, ended }) {
  // A gateway that is stopping in good order still writes to its folder, which the test is about to remove.
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  const log = [];
  createInterface(child.stdout).on('line', (line) => log.push(JSON.parse(line)));
  const listening = () => log.find((entry) => 'url' in entry);
  await expect.poll(listening).toBeDefined();
  return { child, ended, log, url: listening().url };
}

/** Starts status-service.js, on the port of an earlier one if that is given. */
export async function serviceProcess(port = 0) {
  const child = fork('test/support/status-service.js', [String(port)], { execArgv: [] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [bound] = await once(child, 'message');
  return { child, port: bound, url: `http://127.0.0.1:${bound}` };
}
