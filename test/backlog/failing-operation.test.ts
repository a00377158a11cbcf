import { expect, test } from 'vitest';
import { MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { succeed } from '../support/circuit.js';

/** A backlog whose deliveries have failed 30 times, while other calls of its circuit succeeded. */
async function setUpRefused(options = {}) {
  const rig = setUpBacklog(options);
  rig.service.start();
  for (const n of range(30)) {
    await rig.backlog.send(`poison-${n}`);
    await succeed(rig.circuit);
  }
  expect(rig.circuit.snapshot().refusedOperations).toMatchObject([{ operation: 'events' }]);
  return rig;
}

test('the entries of a refused operation are neither killed nor spun on, and all arrive once it is mended', async () => {
  const { backlog, service, link, states, dead, pass } = await setUpRefused({
    deadAfter: { failures: 1, over: 0 },
    classify: ({ error }) => (error && !error.status ? 'dead' : undefined),
  });
  expect(service.attempts).toHaveLength(6);
  await pass(2 * MINUTE, { step: SECOND / 2 });
  expect(service.attempts.length).toBeLessThan(120);
  expect(link.requests).toBeLessThan(1_500);
  expect([...dead, ...states]).toEqual([]);

  service.answer = () => 'ok';
  await pass(MINUTE, { step: SECOND / 2 });
  expect(service.received).toHaveLength(30);
  expect(await backlog.stats()).toMatchObject({ pending: 0, dead: 0 });
});

test('entries that have failed before do not keep a new one from probing', async () => {
  const { backlog, service, pass } = await setUpRefused();
  await pass(2 * MINUTE, { step: SECOND / 2 });
  expect(await backlog.send('good')).toMatchObject({ status: 'delivered' });
  expect(service.received).toEqual(['good']);
});
