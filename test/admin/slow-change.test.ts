// A change to very many entries takes minutes. Here the test holds up a small one, and moves the clock.
import { expect, onTestFinished, test, vi } from 'vitest';
import { ShownBacklog } from '../../dist/admin/backlogs/shown-backlog.js';
import { AdminClient } from '../../dist/cli/operator/client.js';
import { REDACTION } from '../../dist/gateway/backlog/redaction.js';
import { circuitNamed } from '../support/admin.js';
import { httpService } from '../support/servers.js';

function stopTime() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

/** A backlog whose changes end when the test says so, on a store that answers a read with `read()`. */
function slowBacklog(read) {
  const work = {};
  const change = () => new Promise((resolve) => (work.finish = resolve));
  const entries = { name: 'events', retry: change, drop: change, erase: change, storage: { storedAmong: read } };
  stopTime();
  return { work, backlog: new ShownBacklog(entries, circuitNamed('orders'), REDACTION) };
}

test.each([
  ['retry', (backlog) => backlog.change('retry', { state: 'dead' }), 200_000],
  ['erase', (backlog) => backlog.erase({ key: '/a' }), { count: 200_000 }],
])('a %s that takes an hour gives its count', async (_, change, expected) => {
  const { work, backlog } = slowBacklog(async () => []);
  backlog.source.list = async () => ({ entries: [] });
  const answer = change(backlog);
  await vi.advanceTimersByTimeAsync(3_600_000);
  work.finish(200_000);
  expect(await answer).toEqual(expected);
});

test('the wait ends if the store has been silent for a minute', async () => {
  const { backlog } = slowBacklog(() => new Promise(() => {}));
  const answer = backlog.change('drop', { state: 'dead' }).catch((error) => error);
  await vi.advanceTimersByTimeAsync(71_000);
  expect(await answer).toMatchObject({
    status: 503,
    message: expect.stringContaining('a part of the change may be done'),
  });
});

test('a command waits for as long as the port answers other requests, and no longer', async () => {
  const [changes, port] = [[], { checks: 0, isLost: false }];
  const { url } = await httpService((request, response) => {
    if (request.method === 'POST') return void changes.push(response);
    port.checks++;
    if (port.isLost) response.destroy();
    else response.end('{"headlines":[]}');
  });
  async function until(isSo, step = 0) {
    while (!isSo()) await vi.advanceTimersByTimeAsync(step).then(() => new Promise(setImmediate));
  }
  const post = () => new AdminClient(url).post('api/backlogs/retry', 'count', {});
  stopTime();

  const patient = post();
  await until(() => changes.length === 1);
  await until(() => port.checks > 40, 500);
  changes[0].end('{"count":200000}');
  expect(await patient).toEqual({ count: 200_000 });

  const failures = [];
  post().catch((error) => failures.push(error));
  await until(() => changes.length === 2);
  port.isLost = true;
  await until(() => failures.length > 0, 500);
  expect(failures[0]).toMatchObject({ exitCode: 2, message: expect.stringContaining('may or may not have been made') });
});
