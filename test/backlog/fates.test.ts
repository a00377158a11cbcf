import { describe, expect, test } from 'vitest';
import { cutOff, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { errorOf, httpError, outage } from '../support/circuit.js';

const responds =
  (status, headers = {}) =>
  () =>
    new Response(null, { status, headers });
const throws = (error) => () => Promise.reject(error);
const coded = (code) => new TypeError('fetch failed', { cause: { code } });

/** Sends an entry with a key and one without, and replays a third. Says what became of each. */
async function fatesOf(answer, options = {}) {
  const { backlog, circuit, service, stock, pass } = setUpBacklog({
    ...options,
    circuitOptions: { healthCheck: () => true, ...options.circuitOptions },
  });
  service.answer = answer;
  const stateOf = async (id) => (await backlog.get(id))?.state ?? 'gone';
  const live = [];
  for (const key of [undefined, 'k']) {
    const said = await backlog.send('a', { id: `live-${key}`, key }).then(
      ({ status }) => status,
      () => 'threw',
    );
    live.push(`${said}, ${await stateOf(`live-${key}`)}`);
  }
  await stock(['stored']);
  circuit.release();
  await pass(100);
  expect(service.attemptsAt('stored')).not.toEqual([]);
  return [...new Set(live), await stateOf('stored')];
}

const DELIVERED = ['delivered, gone', 'gone'];
const TRIED_AGAIN = ['queued, pending', 'pending'];
const REJECTED = ['threw, gone', 'dead'];
const KEPT_DEAD = ['queued, dead', 'dead'];

test.each([200, 202, 204])('a response of %i is a delivery', async (status) => {
  expect(await fatesOf(responds(status))).toEqual(DELIVERED);
});

test.each([307, 308, 401, 403, 404, 405, 407, 408, 409, 421, 425, 429, 500, 501, 503])(
  'a response of %i is tried again',
  async (status) => {
    expect(await fatesOf(responds(status))).toEqual(TRIED_AGAIN);
  },
);

test.each([301, 302, 303, 304, 400, 410, 422])('a response of %i is a rejection', async (status) => {
  expect(await fatesOf(responds(status))).toEqual(REJECTED);
});

const judged = (verdict) => ({ circuitOptions: { classify: () => verdict } });

test.each([
  ['a thrown 409', throws(httpError(409)), {}, TRIED_AGAIN],
  ['a thrown 422', throws(httpError(422)), {}, REJECTED],
  ['a 303 in deliveredStatuses', responds(303), { deliveredStatuses: [303] }, DELIVERED],
  ['a thrown 409 in deliveredStatuses', throws(httpError(409)), { deliveredStatuses: [409] }, DELIVERED],
  ['a 400 in failureStatuses', responds(400), { circuitOptions: { failureStatuses: [400] } }, TRIED_AGAIN],
  ['a 302 in failureStatuses', responds(302), { circuitOptions: { failureStatuses: [302] } }, TRIED_AGAIN],
  ['a 500 that failureStatuses leaves out', responds(500), { circuitOptions: { failureStatuses: [503] } }, TRIED_AGAIN],
  ['a 200 that the circuit calls a failure', responds(200), judged('failure'), TRIED_AGAIN],
  ['a 200 that the circuit calls throttled', responds(200), judged('throttled'), DELIVERED],
  ['a mistake in deliver', () => new URL('no scheme'), {}, TRIED_AGAIN],
  ['a lack of file descriptors', throws(coded('EMFILE')), {}, TRIED_AGAIN],
  ["an HTTP client's own answer of 503", () => ({ statusCode: 503, headers: {} }), {}, TRIED_AGAIN],
  ['data with a status field', () => ({ status: 500 }), {}, DELIVERED],
  ['a return of nothing', () => {}, {}, DELIVERED],
  ['a value that the circuit calls a failure', () => 'busy', judged('failure'), TRIED_AGAIN],
  ['a plain error', throws(outage), {}, TRIED_AGAIN],
  ['a throw of nothing', throws(undefined), {}, TRIED_AGAIN],
  ['an error that the circuit calls throttled', throws(outage), judged('throttled'), TRIED_AGAIN],
  ['an error that the circuit calls a success', throws(outage), judged('success'), REJECTED],
  ['an error that the circuit ignores', throws(outage), judged('ignore'), REJECTED],
  ['a 404 that classify calls delivered', responds(404), { classify: () => 'delivered' }, DELIVERED],
  ['a 200 that classify wants tried again', responds(200), { classify: () => 'retry' }, TRIED_AGAIN],
  ['a 500 that classify calls dead', responds(500), { classify: () => 'dead' }, REJECTED],
  ['a 500 that classify passes on', responds(500), { classify: () => undefined }, TRIED_AGAIN],
])('%s meets its fate', async (_, answer, options, expected) => {
  expect(await fatesOf(answer, options)).toEqual(expected);
});

test("a rejected send throws deliver's own error, or one with the response as its cause", async () => {
  const { backlog, service } = setUpBacklog();
  const error = httpError(400);
  service.answer = throws(error);
  expect(await errorOf(backlog.send('a'))).toBe(error);
  service.answer = () => new Response('no such order', { status: 422 });
  const rejection = await errorOf(backlog.send('a', { key: 'k' }));
  expect(rejection).toMatchObject({ code: 'ENTRY_REJECTED', message: expect.stringContaining('HTTP 422') });
  expect(await rejection.cause.text()).toBe('no such order');
});

test('the bodies of responses that nobody will read are cancelled', async () => {
  const { backlog, service, pass } = setUpBacklog();
  const cancelled = [];
  const statuses = [503, 200];
  service.answer = () => {
    const status = statuses.shift();
    return new Response(new ReadableStream({ cancel: () => void cancelled.push(status) }), { status });
  };
  await backlog.send('a');
  await pass(SECOND);
  expect(cancelled).toEqual([503, 200]);
});

test('a classify that throws or answers nonsense is reported, and the default decides', async () => {
  const answers = [() => 'ok', () => JSON.parse('{')];
  const { backlog, errors } = setUpBacklog({ classify: () => answers.shift()() });
  expect([(await backlog.send('a')).status, (await backlog.send('b')).status]).toEqual(['delivered', 'delivered']);
  expect(errors).toMatchObject([{ code: 'INVALID_OPTION' }, { name: 'SyntaxError' }]);
});

test('an attempt that times out is aborted and tried again', async () => {
  const { backlog, service, pass } = setUpBacklog({ circuitOptions: { timeout: 20 * SECOND } });
  service.hang();
  const sending = backlog.send('a', { id: 'a', key: 'k' });
  await pass(20 * SECOND - 1);
  // Its claim has been renewed all along.
  expect(service.attempts).toMatchObject([{ signal: { aborted: false } }]);
  service.start();
  await pass(SECOND);
  expect((await sending).status).toBe('queued');
  expect(service.attempts[0].signal.reason.code).toBe('CALL_TIMEOUT');
  expect(service.received).toEqual(['a']);
});

describe('resend: false', () => {
  const once = { resend: false, circuitOptions: { healthCheck: () => true } };

  test.each([
    ['a refused connection', throws(coded('ECONNREFUSED')), TRIED_AGAIN],
    ['a 429', responds(429), TRIED_AGAIN],
    ['a 401', responds(401), TRIED_AGAIN],
    ['a 404', responds(404), TRIED_AGAIN],
    ['a reset connection', throws(coded('ECONNRESET')), KEPT_DEAD],
    ['a 503', responds(503), KEPT_DEAD],
    ['a 400', responds(400), REJECTED],
  ])('%s meets its fate', async (_, answer, expected) => {
    expect(await fatesOf(answer, once)).toEqual(expected);
  });

  test('classify cannot have an attempt repeated that may have arrived', async () => {
    expect(await fatesOf(throws(outage), { ...once, classify: () => 'retry' })).toEqual(KEPT_DEAD);
  });

  test('an outage costs only the entries that met it, since the health check does the probing', async () => {
    let isUp = false;
    const { backlog, service, dead, pass } = setUpBacklog({ ...once, circuitOptions: { healthCheck: () => isUp } });
    service.stop();
    for (const n of range(20)) await backlog.send(n, { id: `${n}` });
    await pass(5 * MINUTE);
    isUp = true;
    service.start();
    await pass(MINUTE);
    expect(service.attempts.map(({ payload }) => payload)).toEqual(range(20));
    expect(dead.map(({ error }) => error)).toEqual(Array(5).fill('Error: connection reset (it may have arrived)'));
  });

  test('what a vanished process was delivering is not repeated', async () => {
    const { backlog, service, link, join, quiet, pass } = setUpBacklog(once);
    service.hang();
    void backlog.send('a', { id: 'a', key: 'k' });
    await quiet();
    link.through = cutOff;
    const { dead } = join(once);
    await pass(MINUTE);
    expect(service.attempts).toHaveLength(1);
    expect(dead).toMatchObject([{ id: 'a', error: expect.stringMatching(/ABANDONED.*may have arrived/) }]);
  });

  test('an id that cannot be looked up is refused, since it may have arrived before', async () => {
    const { backlog, service, link } = setUpBacklog(once);
    link.through = cutOff;
    await expect(backlog.send('a', { id: 'a' })).rejects.toMatchObject({ code: 'BACKLOG_STORE_FAILED' });
    expect(service.attempts).toEqual([]);
  });
});

test.each(['this process', 'another'])('a conflicting send from %s does not keep a rejected entry', async (from) => {
  const { backlog, service, join, sleep, quiet, pass } = setUpBacklog();
  service.answer = () => sleep(SECOND).then(responds(400));
  const sending = errorOf(backlog.send('a', { id: 'x', key: 'k' }));
  await quiet();
  const rival = from === 'another' ? join().backlog : backlog;
  await expect(rival.send('b', { id: 'x', key: 'k' })).rejects.toMatchObject({ code: 'ENTRY_CONFLICT' });
  await pass(SECOND);
  expect([(await sending).code, await backlog.get('x')]).toEqual(['ENTRY_REJECTED', undefined]);
});

describe('Retry-After', () => {
  test.each([409, 429, 503])('on a %i an entry waits for it', async (status) => {
    const { backlog, service, pass } = setUpBacklog();
    service.answer = responds(status, { 'retry-after': '20' });
    await backlog.send('a');
    service.start();
    await pass(MINUTE);
    expect(service.attempts.map(({ at }) => at)).toEqual([0, 20 * SECOND]);
  });

  test.each([409, 425, 500])('on a %i it holds up no other entry', async (status) => {
    const { circuit, service, stock, pass } = setUpBacklog();
    await stock(range(50));
    service.answer = (n) => (n === 0 ? responds(status, { 'retry-after': '20' })() : 'ok');
    circuit.release();
    await pass(SECOND);
    expect(service.attempts).toHaveLength(50);
  });

  test.each([429, 503])('on a %i it pauses the whole replay', async (status) => {
    const { circuit, service, stock, pass, quiet, backlog } = setUpBacklog();
    await stock(range(50));
    service.answer = responds(status, { 'retry-after': '20' });
    circuit.release();
    await quiet();
    const first = service.attempts.length;
    service.start();
    await pass(20 * SECOND - 1);
    expect(first).toBeLessThan(10);
    expect(service.attempts).toHaveLength(first);
    await pass(5 * SECOND);
    expect((await backlog.stats()).pending).toBe(0);
  });

  test('new sends are stored untried during that pause', async () => {
    const { service, backlog } = setUpBacklog();
    service.answer = responds(429, { 'retry-after': '20' });
    for (const n of range(20)) expect((await backlog.send(n)).status).toBe('queued');
    expect(service.attempts).toHaveLength(3);
  });

  test("one tenant's throttled entries hold up no others, though they are the oldest", async () => {
    const { circuit, service, stock, pass, backlog } = setUpBacklog();
    await stock(range(60));
    service.answer = (n) => (n < 30 ? responds(429, { 'retry-after': '60' })() : 'ok');
    circuit.release();
    await pass(5 * SECOND, { step: 20 });
    expect((await backlog.stats()).pending).toBe(30);
  });
});

describe('401', () => {
  test('it slows the replay and kills nothing, until the credentials pass', async () => {
    const { backlog, circuit, service, stock, dead, pass } = setUpBacklog({ deadAfter: { failures: 1, over: 0 } });
    await stock(range(100));
    service.answer = responds(401);
    circuit.release();
    await pass(20 * SECOND);
    expect(service.attempts.length).toBeGreaterThan(50);
    expect(service.attempts.length).toBeLessThan(70);
    service.start();
    await pass(2.1 * SECOND);
    expect([dead, (await backlog.stats()).pending]).toEqual([[], 0]);
  });

  test.each([
    ['ahead of', (n) => n < 200],
    ['behind', (n) => n >= 100],
    ['among', (n) => n % 3 > 0],
  ])('entries with bad credentials %s the others do not hold those up', async (_, isBad) => {
    const { circuit, service, stock, dead, pass } = setUpBacklog();
    await stock(range(300));
    service.answer = (n) => (isBad(n) ? Promise.reject(httpError(401)) : 'ok');
    circuit.release();
    await pass(5 * SECOND);
    expect([service.received.length, dead]).toEqual([100, []]);
  });

  test('the next replay goes oldest first again', async () => {
    const { circuit, service, stock, pass } = setUpBacklog();
    await stock(['a']);
    service.answer = () => (service.attempts.length === 1 ? Promise.reject(httpError(401)) : 'ok');
    circuit.release();
    await pass(SECOND);
    await stock(range(10));
    circuit.release();
    await pass(SECOND);
    expect(service.received).toEqual(['a', ...range(10)]);
  });
});
