import assert from 'node:assert/strict';
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { postgresStore } from 'recloser/postgres';
import { format, percent } from '../statistics.js';
import { DELAYS, type Rig, type Table, withPool } from './rig.js';
import { until } from './until.js';
import { storeWebhooks, type Webhook, webhooksFor } from './webhooks.js';

const SCRIPT = fileURLToPath(new URL('replaying-process.ts', import.meta.url));
const PROCESSES = 4;
const CUSTOMERS = 100;
const EACH = 200;

/** The shares are counted over the second period, once the processes have had the first to even out their leases. */
const PERIOD = 2_500;

/** The processes mostly wait for their slow customers, so all distances are measured at once. */
export async function takeover(rig: Rig): Promise<Table> {
  const template = await rig.template((url) =>
    withPool(url, (pool) => storeWebhooks(postgresStore(pool), webhooksFor(0, CUSTOMERS, EACH), true)),
  );
  const rows = DELAYS.map(async (delay) => [`+${delay} ms`, await rig.onCopy(template, delay, measure)]);
  return Object.fromEntries(await Promise.all(rows));
}

async function measure(url: string): Promise<Table[string]> {
  const counts = new Map<ChildProcess, number>();
  const latest = new Map<number, { n: number; by: ChildProcess }>();
  let skipped = 0;
  function start(): ChildProcess {
    const by = fork(SCRIPT, [url]);
    return by.on('message', ({ customer, n }: Webhook) => {
      if (n > (latest.get(customer)?.n ?? -1) + 1) skipped++;
      latest.set(customer, { n, by });
      counts.set(by, (counts.get(by) ?? 0) + 1);
    });
  }
  const heldBy = (child: ChildProcess): number => [...latest.values()].filter(({ by }) => by === child).length;

  const first = start();
  const children = [first];
  try {
    await until('the first process has every partition', () => heldBy(first) === CUSTOMERS);
    while (children.length < PROCESSES) children.push(start());
    await until('every process has work', () => counts.size === PROCESSES);
    await sleep(PERIOD);
    counts.clear();
    await sleep(PERIOD);
    const total = [...counts.values()].reduce((sum, count) => sum + count);
    const shares = children.map((child) => percent((counts.get(child) ?? 0) / total));

    const orphans = heldBy(first);
    const killedAt = performance.now();
    first.kill('SIGKILL');
    await until('its partitions are taken over', () => heldBy(first) === 0);
    const seconds = format((performance.now() - killedAt) / 1_000, 1);
    assert(orphans > 0, 'the killed process had no partition');
    assert.equal(skipped, 0, 'an entry arrived before an earlier one of its key');
    return { shares: shares.join(', '), 'partitions of the killed one': orphans, 'all taken over after, s': seconds };
  } finally {
    await Promise.all(children.map((child) => !child.killed && child.kill() && once(child, 'exit')));
  }
}
