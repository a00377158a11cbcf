import { expect, onTestFinished, test, vi } from 'vitest';
import { ShownBacklog } from '../../dist/admin/backlogs/shown-backlog.js';
import { REDACTION } from '../../dist/gateway/backlog/redaction.js';
import { gatedStore, heldBacklog } from '../support/admin.js';

test('a drop that outlasts its request says that it goes on, and does', async () => {
  const { store, gate } = gatedStore();
  const { entries, circuit, queue, killAll } = heldBacklog(store);
  await queue('a');
  await killAll();
  let resume = () => {};
  const slow = new Promise((resolve) => (resume = resolve));
  gate.before = () => slow;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());

  const answer = new ShownBacklog(entries, circuit, REDACTION).change('drop', { state: 'dead' }).catch(String);
  await vi.advanceTimersByTimeAsync(61_000);
  vi.useRealTimers();
  resume();

  expect(await answer).toContain('has not finished in 60 s, and goes on');
  await expect.poll(() => entries.stats()).toMatchObject({ dead: 0 });
});
