import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';

test('with order: all, no write passes an earlier one, whatever its method and path', async () => {
  let failures = 1;
  const service = await recordingService(({ text }) => (text === '2' && failures-- > 0 ? 503 : 204));
  const { write, circuit, entries } = await backlogGatewayTo(service.url, { backlog: { order: 'all' } });
  expect((await write('/a', { body: '0' })).status).toBe(204);
  circuit.hold('open');
  for (const [index, method] of ['POST', 'POST', 'PUT', 'POST'].entries()) {
    expect((await write(`/${index}`, { method, body: String(index + 1) })).status).toBe(202);
  }
  expect((await write('/b', { method: 'MKCOL' })).problem.code).toBe('EARLIER_WRITE_STORED');
  circuit.release();
  expect((await write('/c', { body: '5' })).status).toBe(202);
  await entries.drained();
  expect(service.got.map(({ text }) => text).join('')).toBe('0122345');
});

test('with order: all, a write that the service rejects holds up no other', async () => {
  const service = await recordingService(({ text }) => (text === 'bad' ? 400 : 204));
  const { write, circuit, replay, entries } = await backlogGatewayTo(service.url, { backlog: { order: 'all' } });
  circuit.hold('open');
  for (const body of ['bad', 'good']) await write('/', { body });
  await replay();
  expect(service.got.map(({ text }) => text)).toEqual(['bad', 'good']);
  expect(await entries.stats()).toMatchObject({ pending: 0, dead: 1 });
});

test.each([
  ['path', 202],
  ['none', 204],
])('with order: %s, a PUT behind an unfinished one gets %i', async (order, status) => {
  const service = await recordingService(({ text }) => (text === 'first' ? undefined : 204));
  const { write } = await backlogGatewayTo(service.url, { backlog: { order } });
  const first = write('/a', { method: 'PUT', body: 'first' });
  await expect.poll(() => service.got.length).toBe(1);
  expect((await write('/a', { method: 'PUT', body: 'second' })).status).toBe(status);
  service.got[0].response.end();
  await first;
});

test('when: first keeps the order of a path, and answers a retry with its key as it did the first', async () => {
  const service = await recordingService(204);
  const { write, circuit, replay } = await backlogGatewayTo(service.url, { backlog: { when: 'first' } });
  circuit.hold('open');
  const put = (body, headers) => write('/a', { method: 'PUT', body, headers: { 'idempotency-key': body, ...headers } });
  const [first] = [await put('1'), await put('2')];
  expect((await put('1', { 'x-request-id': 'again' })).text).toBe(first.text);
  await replay();
  expect(service.got.map(({ text, headers }) => [text, 'recloser-queued-at' in headers])).toEqual([
    ['1', true],
    ['2', true],
  ]);
});

test('a stored write gets the answer of the config, and a reload applies each option', async () => {
  const service = await recordingService(201);
  const config = (backlog) =>
    JSON.stringify({ services: { db: { url: service.url } }, routes: [{ path: '/', service: 'db', backlog }] });
  const file = configFile(config({ answer: { status: 204 } }));
  const { url, reload, gateway } = await gatewayFrom(file);
  const answerWith = async (backlog) => {
    writeFileSync(file, config(backlog));
    await reload();
    const { status, text, headers } = await send(url, { method: 'POST', headers: { 'x-id': '1' }, body: 'x' });
    return [status, text, headers['content-type'], headers['recloser-source'], headers.location];
  };
  expect(await answerWith({ answer: { status: 204 } })).toEqual([201, 'said 201', undefined, undefined, undefined]);
  expect(await answerWith({ when: 'first', answer: { status: 204 } })).toEqual([
    204,
    '',
    undefined,
    'backlog',
    undefined,
  ]);

  const backlog = { when: 'first', idHeader: 'x-id', order: 'all', answer: { json: { ok: true } } };
  const answer = [200, '{"ok":true}', 'application/json', 'backlog', undefined];
  expect([await answerWith(backlog), await answerWith(backlog)]).toEqual([answer, answer]);
  await gateway.backlogs[0].entries.drained();
  expect(service.got).toHaveLength(3);
});
