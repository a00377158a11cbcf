// Starts and stops the demo's two other processes: the sample service, and the real `recloser` command.
import { type ChildProcess, fork, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Order } from './order-service.js';

const SERVICE = fileURLToPath(new URL('order-service.ts', import.meta.url));
const RECLOSER = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export interface RunningService {
  readonly url: string;
  tell(order: Order): void;
  stop(): Promise<void>;
}

export interface RunningGateway {
  readonly url: string;
  /** Emits `'state'`, with a `StateChange`, for each one in the gateway's log. */
  readonly log: EventEmitter;
  stop(): Promise<void>;
}

export interface StateChange {
  readonly to: 'closed' | 'open' | 'half-open';
  readonly reason: string;
}

export async function startService(): Promise<RunningService> {
  const child = fork(SERVICE, { execArgv: ['--import', import.meta.resolve('tsx')] });
  const stop = own(child, 'The order service');
  const [url] = await once(child, 'message');
  return { url, tell: (order) => child.send(order), stop };
}

export async function startGateway(args: string[]): Promise<RunningGateway> {
  const child = spawn(process.execPath, [RECLOSER, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  const stop = own(child, 'The gateway');
  const log = new EventEmitter();
  createInterface(child.stdout).on('line', (line) => {
    const entry = JSON.parse(line);
    if ('url' in entry) log.emit('listening', entry.url);
    if ('to' in entry) log.emit('state', entry);
  });
  const [url] = await once(log, 'listening');
  return { url, log, stop };
}

/** Ties a child's life to the demo's, both ways, and returns the way to stop it. */
function own(child: ChildProcess, name: string): () => Promise<void> {
  const endDemo = () => {
    console.error(`${name} ended before the demo did.`);
    process.exit(1);
  };
  child.on('exit', endDemo);
  process.on('exit', () => child.kill());
  return async () => {
    child.off('exit', endDemo).kill();
    await once(child, 'exit');
  };
}
