import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../tools/throwaway-server.js';
import { alternate } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { ANSWER, CONTENDERS, type Contender, POST_SCRIPT, service } from './contenders.js';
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

async function measure(
  { command, method, refuses }: Contender,
  upstream: string,
): Promise<{ busy: Load; single: Load }> {
  const target = refuses ? `http://127.0.0.1:${await freePort()}` : upstream;
  const script = method && POST_SCRIPT;
  return withServer(
    0,
    (port) => command(port, target),
    async (base) => {
      const url = `${base}/orders/42`;
      // Each load follows a warm-up of its own kind, since the compiler shares the proxy's core.
      await wrk(url, 64, 4, script);
      const busy = await wrk(url, 64, 4, script);
      await wrk(url, 1, 1, script);
      const single = await wrk(url, 1, 3, script);

      assert.deepEqual([busy.unserved, busy.hadSocketErrors], [refuses ? busy.requests : 0, false]);
      const body = await (await fetch(url, method && { method, body: ANSWER })).text();
      assert.ok(
        refuses ? /CIRCUIT_OPEN|SERVICE_FAILED/.test(body) : body === ANSWER,
        'the contender did not do the work',
      );
      return { busy, single };
    },
  );
}

/** Requests a second through each proxy, which has a core to itself. wrk and the service share another. */
export async function run(): Promise<void> {
  await withServer(1, service, async (upstream) => {
    const direct = await wrk(upstream, 1, 3);
    const names = Object.keys(CONTENDERS) as Name[];
    const results = await alternate(names, ROUNDS, (name) => measure(CONTENDERS[name], upstream));
    const rates = (name: Name): number[] => results[name].map(({ busy }) => busy.perSecond);
    const added = (name: Name, figure: 'median' | 'p99'): string =>
      `${format(median(results[name].map(({ single }) => single[figure])) - direct[figure])} µs`;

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
