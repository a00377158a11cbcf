// Webhooks of 2 kB that a gateway verifies, encrypts, stores in SQLite and acknowledges. The gateway has one core for all
// its threads, and wrk and the application share another.
import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { sqliteStore } from '../../dist/stores/sqlite/index.js';
import { freePort } from '../../tools/throwaway-server.js';
import { withSpread } from '../statistics.js';
import { newPath, saved } from '../throughput/files.js';
import { Server } from '../throughput/server.js';
import { requestsServed, SERVICE, startService } from '../throughput/service.js';
import { type Load, wrk } from '../throughput/wrk.js';

const ROUNDS = 5;
const CATCHES_UP_WITHIN = 60_000;
const SECRET = `whsec_${randomBytes(24).toString('base64')}`;
const BODY = JSON.stringify({ type: 'invoice.paid', data: 'x'.repeat(2_000) });

const mac = (text: string): string => createHmac('sha256', SECRET).update(text).digest('hex');

/** Each has its route's options, and gives the Lua that signs its requests. */
const SENDERS = {
  stripe: {
    route: { verify: { scheme: 'stripe', secret: SECRET }, backlog: { when: 'first' } },
    lua(time = Math.floor(Date.now() / 1_000)) {
      return `wrk.headers["Stripe-Signature"] = "t=${time},v1=${mac(`${time}.${BODY}`)}"`;
    },
  },
  'hmac with idHeader': {
    route: {
      verify: { scheme: 'hmac', header: 'x-signature', secret: SECRET },
      backlog: { when: 'first', idHeader: 'x-delivery' },
    },
    lua: () => `
      wrk.headers["X-Signature"] = "${mac(BODY)}"
      local sent = 0
      function request()
        sent = sent + 1
        wrk.headers["X-Delivery"] = "${crypto.randomUUID()}-" .. sent
        return wrk.format()
      end`,
  },
};

type Sender = (typeof SENDERS)[keyof typeof SENDERS];

async function measure({ route, lua }: Sender, application: string): Promise<Record<string, string>> {
  const [port, file] = [await freePort(), newPath()];
  const config = {
    listen: `127.0.0.1:${port}`,
    backlogStore: { url: `sqlite:${file}`, keys: [randomBytes(32).toString('base64')] },
    services: { app: { url: application } },
    routes: [{ path: '/hooks', service: 'app', ...route }],
  };
  const command = [process.execPath, 'dist/cli/main.js', 'serve', saved(JSON.stringify(config))];
  const gateway = new Server(0, command, `http://127.0.0.1:${port}`);
  const servedBefore = await requestsServed();
  let acknowledged = 0;
  const load = async (connections: number, seconds: number): Promise<Load> => {
    const script = saved(`wrk.method = "POST"\nwrk.body = [[${BODY}]]\n${lua()}`);
    const result = await wrk(gateway.url, { connections, path: '/hooks', script }, seconds);
    assert.deepEqual([result.unserved, result.hadSocketErrors], [0, false]);
    acknowledged += result.requests;
    return result;
  };
  const rounds: Load[] = [];
  const store = sqliteStore(file);
  const pending = async (): Promise<number> => (await store.backlogs())[0]?.pending ?? 0;
  let deliveredShare: number;
  let alone: Load;
  let caughtUp: Load | undefined;
  try {
    await gateway.ready();
    await gateway.onBothCores(() => load(64, 3));
    for (let round = 0; round < ROUNDS; round++) rounds.push(await load(64, 1));
    alone = await load(1, 1);
    deliveredShare = 1 - (await pending()) / acknowledged;
    // Until now, the one sender has shared the core with the replay of what the 64 left behind.
    if (application === SERVICE) {
      const deadline = performance.now() + CATCHES_UP_WITHIN;
      for (; (await pending()) > 0; await sleep(100)) assert.ok(performance.now() < deadline, 'the replay is stuck');
      caughtUp = await load(1, 1);
    }
  } finally {
    await gateway.stop();
  }

  const delivered = (await requestsServed()) - servedBefore - 1;
  const stored = await pending();
  await store.close();
  assert.ok(stored + delivered >= acknowledged, 'an acknowledged webhook is neither stored nor delivered');
  const milliseconds = (key: 'median' | 'p99'): number[] => rounds.map((round) => round[key] / 1_000);
  return {
    'a second': withSpread(rounds.map(({ perSecond }) => perSecond)),
    'median ms': withSpread(milliseconds('median'), 1),
    'p99 ms': withSpread(milliseconds('p99'), 1),
    'one sender, median ms': (alone.median / 1_000).toFixed(1),
    'delivered by then': `${Math.max(Math.round(100 * deliveredShare), 0)}%`,
    'one sender once caught up, median ms': caughtUp ? (caughtUp.median / 1_000).toFixed(1) : '',
  };
}

export async function run(): Promise<void> {
  const service = startService();
  const hung = createServer((socket) => socket.resume().on('error', () => {}));
  await once(hung.listen(0, '127.0.0.1'), 'listening');
  const applications = { hangs: `http://127.0.0.1:${(hung.address() as AddressInfo).port}`, answers: SERVICE };
  const rows: Record<string, unknown> = {};
  try {
    await service.ready();
    for (const [name, sender] of Object.entries(SENDERS)) {
      for (const [state, url] of Object.entries(applications)) {
        rows[`${name}, the application ${state}`] = await measure(sender, url);
      }
    }
  } finally {
    hung.close();
    await service.stop();
  }
  console.log(`64 senders at once. Each figure is the median of ${ROUNDS} rounds of a second, with their range.`);
  console.table(rows);
}
