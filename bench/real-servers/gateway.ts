import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export interface Gateway {
  url: string;
  pid: number;
  /** Its circuit's changes of state, from its log. Times are those of `Date.now()`. */
  changes: readonly { at: number; from: string; to: string }[];
  /** The entries that its backlog has yet to deliver. */
  pending(): Promise<number>;
  stop(): Promise<void>;
}

const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Runs the real command, with a backlog and otherwise its default settings. It stores its backlog under `folder`. */
export async function startGateway(upstream: string, folder: string, more: string[] = []): Promise<Gateway> {
  const flags = ['--upstream', upstream, '--listen', '127.0.0.1:0', '--admin', '127.0.0.1:0', '--backlog'];
  const child = spawn(process.execPath, [COMMAND, 'serve', ...flags, ...more], {
    cwd: folder,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  process.on('exit', () => child.kill('SIGKILL'));

  const changes: Gateway['changes'][number][] = [];
  let adminUrl = '';
  const url = await new Promise<string>((resolve, reject) => {
    exited.then(([code]) => reject(new Error(`the gateway ended with code ${code}`)), reject);
    createInterface(child.stdout).on('line', (line) => {
      const { time, from, to, admin, url } = JSON.parse(line);
      if (from && to) changes.push({ at: Date.parse(time), from, to });
      if (admin) adminUrl = admin;
      if (url) resolve(url);
    });
  });

  return {
    url,
    pid: child.pid as number,
    changes,
    async pending() {
      const response = await fetch(new URL('/api/backlogs', adminUrl));
      const { backlogs } = (await response.json()) as { backlogs: [{ stats: { pending: number } }] };
      return backlogs[0].stats.pending;
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}
