import { createHmac } from 'node:crypto';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { createWebhooks } from '../../examples/webhooks/webhooks.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';

function start(file, endpoints) {
  const store = sqliteStore(file);
  const webhooks = createWebhooks(store, async (customer) => endpoints[customer]);
  const stop = () => webhooks.dispose().then(() => store.close());
  onTestFinished(stop);
  const send = (customer, data) => webhooks.enqueue({ customer, type: 'paid', data }, { key: 'order-1' });
  return { webhooks, send, stop };
}

/** The data of the webhooks that the customer accepted, and whose signature is right. */
function verified({ got }, secret) {
  const isSigned = ({ headers, text }) => {
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${text}`;
    return headers['webhook-signature'] === `v1,${createHmac('sha256', secret).update(signed).digest('base64')}`;
  };
  return got.filter((request) => request.status === 200 && isSigned(request)).map(({ text }) => JSON.parse(text).data);
}

test('a customer that hangs delays no other, and after a restart gets its webhooks in order, signed with its new secret', async () => {
  const file = scratchFile();
  const [healthy, hanging] = [await recordingService(200), await recordingService()];
  const endpoints = { ann: { url: healthy.url, secret: 'a' }, bob: { url: hanging.url, secret: 'old' } };
  const first = start(file, endpoints);
  for (const data of [1, 2, 3]) for (const customer of ['bob', 'ann']) await first.send(customer, data);
  await expect.poll(() => verified(healthy, 'a')).toEqual([1, 2, 3]);
  expect(hanging.got).toHaveLength(1);
  await first.stop();

  hanging.status = 200;
  endpoints.bob.secret = 'new';
  await start(file, endpoints).webhooks.drained();
  expect(verified(hanging, 'new')).toEqual([1, 2, 3]);
  expect(hanging.got[1].headers['webhook-id']).toBe(hanging.got[0].headers['webhook-id']);
});

test("a rejected webhook is kept with the customer's reason, and the next goes on", async () => {
  const customer = await recordingService(({ text }) => (text.includes('odd') ? 422 : 200));
  const { webhooks, send } = start(scratchFile(), { ann: { url: customer.url, secret: 'a' } });
  const { id } = await send('ann', 'odd');
  await send('ann', 'fine');
  await webhooks.drained();

  expect(await webhooks.result(id)).toMatchObject({ state: 'dead', partition: 'ann', status: 422, answer: 'said 422' });
  expect(verified(customer, 'a')).toEqual(['fine']);
});
