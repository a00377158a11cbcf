import { expect, test } from 'vitest';
import { errorOf, fail, httpError, record, settled, setUp, start, succeed } from '../support/circuit.js';

const tooMany = (seconds?) => httpError(429, seconds ? { 'retry-after': String(seconds) } : {});

/** Runs `count` waiting jobs, each of which is redelivered until `answer` does not throw. */
function jobs(circuit, count, answer) {
  const seen = { attempts: 0, done: 0 };
  const attempt = () => {
    seen.attempts++;
    return answer();
  };
  const deliver = () => circuit.run(attempt, { wait: true }).then(() => seen.done++, deliver);
  for (let job = 0; job < count; job++) void deliver();
  return seen;
}

async function pass(clock, ms, step = 10) {
  await settled();
  for (let left = ms; left > 0; left -= step) {
    clock.advance(Math.min(step, left));
    await settled();
  }
}

function tokenBucket(clock, perSecond, burst, rejection) {
  let [tokens, filledAt] = [burst, clock.now()];
  return () => {
    tokens = Math.min(tokens + ((clock.now() - filledAt) * perSecond) / 1_000, burst);
    filledAt = clock.now();
    if (tokens < 1) throw rejection;
    tokens--;
  };
}

test('waiting jobs that are all told to wait hold until the time has passed', async () => {
  const { circuit, clock } = setUp();
  const barredUntil = clock.now() + 30_000;
  const seen = jobs(circuit, 200, () => (clock.now() < barredUntil ? Promise.reject(tooMany(30)) : 'ok'));
  await pass(clock, 29_999, 1_000);
  expect(seen.attempts).toBeLessThan(8);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', pacer: { pausedFor: 1 } });
  await pass(clock, 1_000);
  expect(seen.done).toBe(200);
});

test('live calls then get their fallback at once, but for a trickle that ends the pause early', async () => {
  const { circuit, clock } = setUp();
  await fail(circuit, 5, tooMany(60));
  expect(await errorOf(circuit.run(() => 'ok'))).toMatchObject({ code: 'CIRCUIT_BUSY', retryAfter: 60_000 });

  let sent = 0;
  for (let call = 0; call < 1_000; call++) {
    const send = () => {
      sent++;
      throw tooMany(50);
    };
    await circuit.run(send, { fallback: () => {} });
    clock.advance(10);
  }
  expect(sent).toBeGreaterThan(5);
  expect(sent).toBeLessThan(20);
  clock.advance(1_000);
  await succeed(circuit, 50);
});

test.each([1, 3, 20])('a caller that is throttled in runs of %i holds up nobody else', async (run) => {
  const { circuit, clock } = setUp();
  await succeed(circuit, 30);
  for (let round = 0; round < 100; round++) {
    await fail(circuit, run, tooMany(60));
    await succeed(circuit);
    await circuit.run(() => 'ok', { wait: true });
    clock.advance(100);
  }
  expect(circuit.snapshot().totals.refused).toBe(0);
});

test('one job that is always throttled is slowed down, and live calls do not wait for it', async () => {
  const { circuit, clock } = setUp();
  const seen = jobs(circuit, 1, () => Promise.reject(tooMany()));
  await pass(clock, 10_000, 50);
  expect(seen.attempts).toBeLessThan(30);
  expect(start(circuit).started).toBe(true);
});

test.each([
  ['429', tooMany()],
  ['429 with Retry-After: 1', tooMany(1)],
  ['503', httpError(503)],
])('jobs find the rate of a token bucket that says %s, and live calls go first', async (_, rejection) => {
  const { circuit, clock } = setUp();
  const take = tokenBucket(clock, 100, 20, rejection);
  const seen = jobs(circuit, 2_000, take);
  const reads = [];
  await pass(clock, 1_000, 2);
  for (let read = 0; read < 90; read++) {
    reads.push(
      circuit.run(take).then(
        () => true,
        () => false,
      ),
    );
    await pass(clock, 100, 2);
  }
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', pacer: { rate: expect.closeTo(100, -1.5) } });
  expect(seen.done).toBeGreaterThan(880);
  expect(seen.attempts - seen.done).toBeLessThan(50);
  expect((await Promise.all(reads)).filter(Boolean).length).toBeGreaterThan(85);
});

test('so do jobs that are slow enough never to be rejected twice in a row', async () => {
  const { circuit, clock } = setUp();
  const take = tokenBucket(clock, 100, 20, tooMany());
  const seen = jobs(circuit, 2_000, () => new Promise((resolve) => clock.setTimeout(resolve, 6)).then(take));
  await pass(clock, 10_000, 2);
  expect(seen.done).toBeGreaterThan(950);
  expect(seen.attempts - seen.done).toBeLessThan(80);
});

test('503s with no success among them are an outage, also while jobs are waiting', async () => {
  const { circuit, clock } = setUp();
  let isUp = true;
  const answer = () =>
    new Promise((resolve, reject) => clock.setTimeout(() => (isUp ? resolve() : reject(httpError(503))), 10));
  jobs(circuit, 5_000, answer);
  await pass(clock, 100);
  isUp = false;
  const states = record(circuit, 'state');
  await pass(clock, 2_900);
  expect(states[0]).toMatchObject({ from: 'closed', to: 'open' });
  expect(states.map(({ to }) => to)).not.toContain('closed');
});

test('a probe that is turned away beside one that succeeds does not reopen the circuit', async () => {
  const { circuit, clock } = setUp({ trip: { consecutive: 1 }, cooldown: 1_000 });
  await Promise.all([start(circuit), start(circuit), start(circuit)].map((call) => call.succeed()));
  await fail(circuit);
  clock.advance(1_000);
  const [first, second] = [start(circuit), start(circuit)];
  await second.fail(httpError(503, { 'retry-after': '1' }));
  await first.succeed();
  await succeed(circuit, 2);
  expect(circuit.state).toBe('closed');
});

test('the cooldown grows by its factor, whether or not work is waiting', async () => {
  const cooldownAfter20 = async (cooldown, isWorkWaiting) => {
    const { circuit, clock } = setUp({ trip: { consecutive: 1 }, cooldown: { jitter: 0, ...cooldown } });
    await fail(circuit);
    if (isWorkWaiting) jobs(circuit, 2, () => Promise.reject(new Error('down')));
    for (let opening = 0; opening < 20; opening++) {
      clock.advance(circuit.snapshot().retryAfter);
      await (isWorkWaiting ? settled() : fail(circuit));
    }
    return circuit.snapshot().retryAfter;
  };
  expect(await cooldownAfter20({}, false)).toBeCloseTo(200 * 1.1 ** 20, -1);
  expect(await cooldownAfter20({}, true)).toBeCloseTo(200 * 1.1 ** 20, -1);
  expect(await cooldownAfter20({ factor: 1.15 }, true)).toBeCloseTo(200 * 1.15 ** 20, -1);
});
