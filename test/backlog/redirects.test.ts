import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';

const redirect = () => new Response(null, { status: 302 });

test.each([
  [302, 200],
  [303, 503],
  [307, 200],
])('a %i that fetch follows to a %i is no delivery, and is not repeated', async (first, last) => {
  const service = await httpService(({ url }, response) =>
    response.writeHead(url === '/events' ? first : last, { location: '/elsewhere' }).end(),
  );
  const store = sqliteStore(scratchFile());
  const circuit = createCircuit({ name: 'orders' });
  const deliver = (body) => fetch(`${service.url}/events`, { method: 'POST', body });
  const backlog = createBacklog({ name: 'events', circuit, store, deliver });
  onTestFinished(() => backlog.dispose().then(() => store.close()));

  await expect(backlog.send('live')).rejects.toMatchObject({ code: 'ENTRY_REJECTED' });
  circuit.hold('open');
  const { id } = await backlog.send('stored');
  circuit.release();
  await backlog.drained();

  expect(await backlog.get(id)).toMatchObject({ state: 'dead', lastError: expect.stringContaining('redirect') });
  expect(service.seen.filter(({ request }) => request.url === '/events')).toHaveLength(2);
});

test.each([
  [10 * SECOND, 5],
  [HOUR, 16],
])('a maintenance page of %i ms costs at most %i entries, and the rest arrive', async (length, most) => {
  const { backlog, circuit, service, stock, dead, pass } = setUpBacklog();
  await stock(range(200));
  service.answer = redirect;
  circuit.release();
  await pass(length, { step: length / 100 });
  service.start();
  await pass(11 * MINUTE, { step: 5 * SECOND });
  expect(dead.length).toBeLessThanOrEqual(most);
  expect(await backlog.stats()).toMatchObject({ pending: 0, dead: dead.length });
  expect(service.attempts).toHaveLength(200);
});

test('after a run of redirects, new sends are stored without a try, until one entry is delivered', async () => {
  const { backlog, service, pass } = setUpBacklog();
  service.answer = redirect;
  for (const n of range(3)) await expect(backlog.send(n)).rejects.toMatchObject({ code: 'ENTRY_REJECTED' });
  for (const key of [undefined, 'k']) expect((await backlog.send('kept', { key })).status).toBe('queued');
  expect(service.attempts).toHaveLength(3);
  service.start();
  await pass(6 * SECOND);
  expect(service.attemptsAt('kept')).toHaveLength(2);
  expect((await backlog.send('next')).status).toBe('delivered');
});

test('old entries that are all redirected do not hold up the newer ones', async () => {
  const { circuit, service, stock, pass } = setUpBacklog();
  await stock(range(50));
  service.answer = (n) => (n < 40 ? redirect() : new Response());
  circuit.release();
  await pass(4 * SECOND);
  for (let n = 40; n < 50; n++) expect(service.attemptsAt(n)).toHaveLength(1);
});
