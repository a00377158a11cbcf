import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';

const KEYS = 50;
const EVENTS = 1_000;
const isPoison = (n) => n < EVENTS && n % 101 === 7;

// How many of the reads succeed depends on time, and so is not checked.
test('in a mixed outage order holds, and only the entries that always fail die', async () => {
  let isDown = true;
  const service = await recordingService(({ text }) => (isDown || isPoison(Number(text)) ? 500 : 200));
  const gateway = await backlogGatewayTo(service.url, {
    trip: undefined,
    cooldown: 200,
    backlog: { deadAfter: { failures: 3, over: 0 } },
  });
  const ids = [];
  for (let first = 0; first < EVENTS; first += KEYS) {
    const round = Array.from({ length: KEYS }, (_, key) =>
      gateway.write(`/orders/${key}`, { method: 'PUT', body: String(first + key) }),
    );
    ids.push(...(await Promise.all(round)).map(idOf));
  }
  expect(gateway.circuit.state).not.toBe('closed');

  isDown = false;
  const reads = new Set();
  // Writes go on too: an entry is blamed only while others are delivered.
  const goOn = async () => {
    const [read] = await Promise.all([send(`${gateway.url}/orders/1`), gateway.write('/events')]);
    reads.add(read.status);
    return gateway.entries.stats();
  };
  await expect.poll(goOn, { timeout: 50_000 }).toMatchObject({ pending: 0 });

  const all = [...ids.keys()];
  const { entries: dead } = await gateway.entries.list();
  expect(dead.map(({ id }) => id).sort()).toEqual(ids.filter((_, n) => isPoison(n)).sort());
  expect(dead).toHaveLength(EVENTS / 100);
  for (let key = 0; key < KEYS; key++) {
    const done = service.got.filter(
      (got) => got.method === 'PUT' && got.url === `/orders/${key}` && got.status === 200,
    );
    expect(done.map(({ text }) => Number(text))).toEqual(all.filter((n) => n % KEYS === key && !isPoison(n)));
  }
  expect(reads).toContain(200);
});
