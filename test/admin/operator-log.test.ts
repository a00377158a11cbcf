import { expect, test } from 'vitest';
import { adminOver, circuitNamed, heldBacklog } from '../support/admin.js';

test('a drop or a retry that matches no entry is not logged as done', async () => {
  const backlog = heldBacklog();
  const { call, log } = await adminOver([backlog.circuit], { backlogs: [backlog] });
  await backlog.queue('a');
  for (const request of ['drop?id=a', 'drop?id=a', 'drop?state=dead', 'retry?id=a']) {
    await call('POST', `/api/backlogs/${request}&name=events`);
  }

  expect(log.map(({ msg, count }) => [count, msg])).toEqual([
    [1, 'An operator dropped entry a of backlog events: 1 in all'],
    [0, 'An operator asked to drop entry a of backlog events, but none matched'],
    [0, 'An operator asked to drop the dead entries of backlog events, but none matched'],
    [0, 'An operator asked to retry entry a of backlog events, but none matched'],
  ]);
});

test('a hold or a release that changes nothing is not logged as done', async () => {
  const { call, log } = await adminOver([circuitNamed('orders')]);
  for (const request of ['release?', 'hold?state=open&', 'hold?state=open&', 'hold?state=open&reason=x&', 'release?']) {
    await call('POST', `/api/circuits/${request}name=orders`);
  }

  expect(log.map(({ msg, changed }) => [changed, msg])).toEqual([
    [false, 'An operator asked to release circuit orders, which had no hold'],
    [true, 'An operator held circuit orders open'],
    [false, 'An operator asked to hold circuit orders open, which it was already'],
    [true, 'An operator held circuit orders open'],
    [true, 'An operator released circuit orders'],
  ]);
});
