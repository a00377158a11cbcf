import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { freePort } from '../../tools/throwaway-server.js';
import { mebibytes } from '../resident-memory.js';
import { alternate } from '../rounds.js';
import { scratchFolder } from '../scratch.js';
import { withSpread } from '../statistics.js';

const ANSWER = 'x'.repeat(1_000);
const CONNECTIONS = 50;
const REQUESTS = 10_000;
const LONGEST_START = 10_000;

const SERVE = ['dist/cli/main.js', 'serve'];
const folder = resolve(scratchFolder());

/** The arguments for Node. */
type Command = (port: number, upstream: string) => string[];

const CONTENDERS = {
  'http-proxy': (port, upstream) => [
    '--eval',
    `const agent = new (require('node:http').Agent)({ keepAlive: true });
     require('http-proxy').createProxyServer({ target: '${upstream}', agent }).listen(${port}, '127.0.0.1');`,
  ],
  'recloser, with flags': (port, upstream) => [...SERVE, '--listen', `127.0.0.1:${port}`, '--upstream', upstream],
  'with a config, an admin port and a new SQLite backlog'(port, upstream) {
    const name = `${folder}/${crypto.randomUUID()}`;
    const config = {
      listen: `127.0.0.1:${port}`,
      admin: '127.0.0.1:0',
      backlogStore: `sqlite:${name}.db`,
      services: { orders: { url: upstream } },
      routes: [{ path: '/', service: 'orders', backlog: true }],
    };
    writeFileSync(`${name}.yaml`, JSON.stringify(config));
    return [...SERVE, `${name}.yaml`];
  },
} satisfies Record<string, Command>;

interface Started {
  readonly pid: number;
  readonly client: Pool;
  /** The milliseconds from the start of the process to the end of its first answer. */
  readonly startTime: number;
}

/** How soon each proxy answers, and how much memory it has when idle and under load. */
export async function gatewayFootprints(): Promise<Record<string, object>> {
  const service = createServer((_request, response) => response.end(ANSWER));
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const upstream = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  try {
    const names = Object.keys(CONTENDERS) as (keyof typeof CONTENDERS)[];
    const times = await alternate(names, 7, (name) =>
      withProxy(CONTENDERS[name], upstream, async ({ startTime }) => startTime),
    );
    const rows: Record<string, object> = {};
    for (const name of names) {
      const memory = await withProxy(CONTENDERS[name], upstream, measureMemory);
      rows[name] = { 'first answer, ms': withSpread(times[name]), ...memory };
    }
    return rows;
  } finally {
    service.close();
  }
}

async function measureMemory({ pid, client }: Started): Promise<object> {
  await sleep(1_000);
  const idle = mebibytes(pid, 'VmRSS');
  const keepAsking = async (): Promise<void> => {
    for (let n = 0; n < REQUESTS / CONNECTIONS; n++) await ask(client);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, keepAsking));
  return { 'idle, MiB': idle, 'highest, MiB': mebibytes(pid, 'VmHWM') };
}

async function withProxy<T>(command: Command, upstream: string, use: (started: Started) => Promise<T>): Promise<T> {
  const port = await freePort();
  const args = command(port, upstream);
  const client = new Pool(`http://127.0.0.1:${port}`);
  const start = performance.now();
  const proxy = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(proxy, 'exit');
  try {
    await firstAnswer(client, start + LONGEST_START);
    return await use({ pid: proxy.pid as number, client, startTime: performance.now() - start });
  } finally {
    await client.destroy();
    proxy.kill('SIGKILL');
    await exited;
  }
}

async function firstAnswer(client: Pool, deadline: number): Promise<void> {
  for (;;) {
    try {
      return await ask(client);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ECONNREFUSED' || performance.now() > deadline) throw error;
      await sleep(5);
    }
  }
}

async function ask(client: Pool): Promise<void> {
  const { body } = await client.request({ method: 'GET', path: '/' });
  assert.equal(await body.text(), ANSWER);
}
