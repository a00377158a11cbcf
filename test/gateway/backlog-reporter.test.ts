import { once } from 'node:events';
import { createServer } from 'node:https';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Reporter } from '../../dist/gateway/backlog/reporter.js';
import { heldBacklog } from '../support/admin.js';
import { authority } from '../support/certificates.js';
import { backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';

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

const failuresIn = ({ log }) => log.filter(({ msg }) => msg.includes('first attempt'));

test("the log names the cause of a stored write's first failure, and nothing of the request", async () => {
  const server = createServer(authority().issue('orders')).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const gateway = await backlogGatewayTo(`https://127.0.0.1:${server.address().port}`);

  const answer = await gateway.write('/secret?secret', { body: 'secret', headers: { authorization: 'secret' } });

  const msg = expect.stringContaining('the certificate is not trusted');
  expect(failuresIn(gateway)).toMatchObject([
    { id: idOf(answer), lastFailure: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE', msg },
  ]);
  expect(JSON.stringify(gateway.log)).not.toContain('secret');
});

test('of the writes that were stored untried, only one whose replay fails gets a line', async () => {
  const service = await recordingService(({ url }) => Number(url.slice(1)));
  const gateway = await backlogGatewayTo(service.url, { ramp: false, backlog: { deliveredStatuses: [303] } });
  gateway.circuit.hold('open');
  for (const status of [200, 303, 422]) await gateway.write(`/${status}`);

  await gateway.replay();

  expect(failuresIn(gateway)).toMatchObject([{ lastFailure: 422 }]);
});

test('a run of first failures gets two lines and a count', async () => {
  const gateway = await backlogGatewayTo((await recordingService(503)).url);
  await gateway.entries.stopReplay();
  for (let count = 0; count < 4; count++) await gateway.write('/');

  gateway.backlog.reporter.stop();

  expect(failuresIn(gateway)).toMatchObject([{ lastFailure: 503 }, { lastFailure: 503 }, { more: 2 }]);
});

test('where every write is a replay, only those that had to wait are news', async () => {
  const { entries, circuit, queue } = heldBacklog();
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line).msg) });
  const reporter = new Reporter(entries, circuit, log, true);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    reporter.stop();
    vi.useRealTimers();
  });
  await reporter.start('a file');
  const poll = async () => {
    await vi.advanceTimersByTimeAsync(1_000);
    await entries.stats();
  };
  const replay = async () => {
    circuit.release();
    await vi.waitFor(async () => expect((await entries.stats()).pending).toBe(0), { interval: 5 });
    await poll();
  };

  await queue('a');
  await replay();
  circuit.hold('open');
  await queue('b');
  await poll();
  await replay();

  await vi.waitFor(() =>
    expect(lines.slice(1)).toEqual([
      'Backlog events holds 1 pending',
      expect.stringContaining('caught up: 1 delivered'),
    ]),
  );
});
