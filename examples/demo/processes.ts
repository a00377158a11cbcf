// Starts and stops the demo's two other processes: the sample service, and the real `recloser` command.
import { type ChildProcess, fork, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Journal } from './journal.js';

const SERVICE = fileURLToPath(new URL('order-service.ts', import.meta.url));
const RECLOSER = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const children = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

export interface RunningService {
  readonly port: number;
  readonly url: string;
  /** Resolves if it dies by itself. */
  readonly crashed: Promise<void>;
  kill(): Promise<void>;
}

export interface RunningGateway {
  readonly url: string;
  readonly dashboard: string;
  /** Emits `'line'`, with a `LogLine`, for each one in the gateway's log. */
  readonly log: EventEmitter;
  stop(): Promise<void>;
}

/** The fields of the gateway's log that the demo reads. */
export interface LogLine {
  readonly url?: string;
  readonly admin?: string;
  readonly to?: 'closed' | 'open' | 'half-open';
  readonly reason?: string;
  readonly timeLeft?: number;
}

export async function startService(journal: Journal, start: 'warm' | 'cold', wantedPort = 0): Promise<RunningService> {
  const execArgv = ['--import', import.meta.resolve('tsx')];
  const child = fork(SERVICE, [journal.path, String(wantedPort), start], { execArgv });
  const ended = own(child);
  const [port] = await Promise.race([once(child, 'message'), ended.then(() => giveUp('The order service'))]);
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    crashed: new Promise((resolve) => child.on('exit', () => child.killed || resolve())),
    kill() {
      child.kill('SIGKILL');
      return ended;
    },
  };
}

/** Runs `recloser` in `folder`, which is where its backlog goes. */
export async function startGateway(args: string[], folder: string): Promise<RunningGateway> {
  const child = spawn(process.execPath, [RECLOSER, ...args], { cwd: folder, stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = own(child).then(() => (child.killed ? undefined : giveUp('The gateway')));
  const log = new EventEmitter();
  createInterface(child.stdout).on('line', (text) => {
    const line: LogLine = JSON.parse(text);
    if (line.admin) log.emit('admin', line.admin);
    log.emit(line.url ? 'listening' : 'line', line);
  });
  const [[{ url }], [dashboard]] = await Promise.all([once(log, 'listening'), once(log, 'admin')]);
  return {
    url,
    dashboard,
    log,
    stop() {
      child.kill();
      return ended;
    },
  };
}

/** Makes sure that a child does not outlive the demo, and resolves when it has ended. */
async function own(child: ChildProcess): Promise<void> {
  children.add(child);
  await once(child, 'exit');
  children.delete(child);
}

function giveUp(who: string): never {
  throw new Error(`${who} ended before the demo did.`);
}
