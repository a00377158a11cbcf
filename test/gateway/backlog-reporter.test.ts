import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Reporter } from '../../dist/gateway/backlog/reporter.js';
import { heldBacklog } from '../support/admin.js';

test('the log reads an idle backlog no more, until it has an entry', async () => {
  const { entries, circuit, queue } = heldBacklog();
  const lines = [];
  const reporter = new Reporter(entries, circuit, pino({}, { write: (line) => lines.push(JSON.parse(line).msg) }));
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    reporter.stop();
    vi.useRealTimers();
  });
  await reporter.start('a file');
  const stats = vi.spyOn(entries, 'stats');

  await vi.advanceTimersByTimeAsync(3_000);
  expect(stats).not.toHaveBeenCalled();

  await queue('a');
  await vi.advanceTimersByTimeAsync(1_000);
  await entries.stats();
  await vi.waitFor(() => expect(lines).toContain('Backlog events holds 1 pending'));
});
