import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../tools/throwaway-server.js';
import { undisturbed } from '../machine.js';
import { alternate } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { CONTENDERS, type Contender } from './contenders.js';
import { ANSWER, requestsAt, service } from './service.js';
import { type Load, onCore, wrk } from './wrk.js';

type Name = keyof typeof CONTENDERS;

const ROUNDS = 5;

/** Runs a server for as long as `use` needs it. */
async function withServer<T>(
  core: number,
  command: (port: number) => string[],
  use: (url: string) => Promise<T>,
): Promise<T> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const child = spawn(...onCore(core, command(port)), { stdio: ['ignore', 'ignore', 'inherit'] });
  const ended = once(child, 'exit');
  try {
    for (let tries = 0; !(await fetch(url).catch(() => undefined)); tries++) {
      assert.ok(tries < 200, 'the server did not start');
      await sleep(50);
    }
    return await use(url);
  } finally {
    child.kill('SIGKILL');
    await ended;
  }
}

async function measure(contender: Contender, upstream: string): Promise<{ busy: Load; single: Load }> {
  const { command, method, refuses, proves } = contender;
  const target = refuses ? `http://127.0.0.1:${await freePort()}` : upstream;
  const body = method && ANSWER;

  /** Each load follows a warm-up of its own kind, since the compiler shares the proxy's core. */
  async function load(url: string, connections: number, warmUp: number, seconds: number): Promise<Load> {
    await wrk(url, connections, warmUp, body);
    return undisturbed(async () => {
      const before = await requestsAt(upstream);
      const result = await wrk(url, connections, seconds, body);
      assert.deepEqual([result.unserved, result.hadSocketErrors], [refuses ? result.requests : 0, false]);
      assert.ok(refuses || (await requestsAt(upstream)) - before >= result.requests, 'the service missed requests');
      return result;
    });
  }

  return withServer(
    0,
    (port) => command(port, target),
    async (base) => {
      const url = `${base}/orders/42`;
      const busy = await load(url, 64, 4, 3);
      const single = await load(url, 1, 1, 2);
      if (!refuses) assert.equal(await (await fetch(url, { method, body })).text(), ANSWER);
      assert.ok((await proves?.(url)) ?? true, 'the contender was not set up as its name says');
      return { busy, single };
    },
  );
}

/** Requests a second through each proxy, which has a core to itself. wrk and the service share another. */
export async function run(): Promise<void> {
  await withServer(1, service, async (upstream) => {
    const { direct } = await alternate(['direct'], ROUNDS, () => undisturbed(() => wrk(upstream, 1, 1)));
    const names = Object.keys(CONTENDERS) as Name[];
    const results = await alternate(names, ROUNDS, (name) => measure(CONTENDERS[name], upstream));
    const rates = (name: Name): number[] => results[name].map(({ busy }) => busy.perSecond);
    const added = (name: Name, figure: 'median' | 'p99'): string =>
      `${format(median(results[name].map(({ single }) => single[figure])) - median(direct.map((load) => load[figure])))} µs`;

    const rows = names.map((name) => ({
      proxy: name,
      'requests a second': format(median(rates(name))),
      'recloser over it': withSpread(ratios(rates('recloser'), rates(name)), 2),
      'added at the median': added(name, 'median'),
      'at the 99th percentile': added(name, 'p99'),
    }));
    console.table(rows);
  });
}
