import { expect, test } from 'vitest';
import { BodyBudget } from '../../dist/gateway/backlog/body-budget.js';
import { seededClock } from '../support/clock.js';

const CHUNK = 64 * 1024;

/** Sizes are in chunks. An upload's `send` takes room for so many, and gives false if it was refused. */
function budgetOf(chunks) {
  const clock = seededClock();
  const budget = new BodyBudget(chunks * CHUNK, clock);
  function upload(size, isExact = true) {
    const one = { sent: 0, isCut: false, end: () => budget.release(share) };
    const share = budget.open(size * CHUNK, isExact, () => {
      one.isCut = true;
      one.end();
    });
    one.send = async (count = size - one.sent) => {
      for (let left = count; left > 0; left--, one.sent++) if (!(await budget.take(share, CHUNK))) return false;
      if (one.sent === size) budget.complete(share);
      return true;
    };
    return one;
  }
  const settle = () => new Promise(setImmediate);
  async function pass(seconds) {
    for (let second = 0; second < seconds; second++) {
      await settle();
      await clock.advance(1_000);
    }
    await settle();
  }
  return { upload, settle, pass };
}

test.each([true, false])(
  'a burst stays within the budget, and all of it finishes (stated lengths: %s)',
  async (isExact) => {
    const { upload, settle } = budgetOf(400);
    const open = new Set(Array.from({ length: 100 }, (_, index) => upload(10 + ((index * 37) % 90), isExact)));
    let most = 0;

    const sent = [...open].map(async (one) => {
      const isWhole = await one.send();
      await settle();
      most = Math.max(
        most,
        [...open].reduce((sum, { sent }) => sum + sent, 0),
      );
      open.delete(one);
      one.end();
      return isWhole;
    });

    expect(await Promise.all(sent)).not.toContain(false);
    expect(most).toBeGreaterThan(300);
    expect(most).toBeLessThanOrEqual(400);
  },
);

test('as many uploads finish at once as the room holds, in place of all getting a part', async () => {
  const { upload, settle } = budgetOf(430);
  const uploads = Array.from({ length: 20 }, () => upload(100));

  for (const one of uploads) void one.send();
  await settle();

  expect(uploads.map(({ sent }) => sent)).toEqual([...Array(4).fill(100), ...Array(16).fill(1)]);
});

test('clients that state a length and send next to nothing hold up no one', async () => {
  const { upload } = budgetOf(120);
  for (let count = 0; count < 20; count++) await upload(100).send(1);

  expect(await upload(100).send()).toBe(true);
});

test('a client that stops after its start holds up large uploads for a second, and small ones not at all', async () => {
  const { upload, settle, pass } = budgetOf(110);
  await upload(100).send(2);
  const large = upload(100);
  void large.send();

  expect(await upload(1).send()).toBe(true);
  await settle();
  expect(large.sent).toBe(1);
  await pass(1);
  expect(large.sent).toBe(100);
});

test('a client that stops near its end is cut after 10 s, but only if another waits for its room', async () => {
  const { upload, pass } = budgetOf(110);
  const [alone, stalled, next] = [upload(100), upload(100), upload(100)];
  await alone.send(99);
  await pass(60);
  expect(alone.isCut).toBe(false);
  alone.end();

  await stalled.send(99);
  void next.send();
  await pass(9);
  expect([stalled.isCut, next.sent]).toEqual([false, 0]);
  await pass(1);
  expect([stalled.isCut, next.sent]).toEqual([true, 100]);
});

test('an upload that finds no room for 30 s is refused, and a whole body is never cut', async () => {
  const { upload, pass } = budgetOf(110);
  const whole = upload(100);
  await whole.send();
  let outcome = 'waiting';
  void upload(100)
    .send()
    .then((isTaken) => (outcome = isTaken));

  await pass(29);
  expect(outcome).toBe('waiting');
  await pass(1);
  expect([outcome, whole.isCut]).toEqual([false, false]);
});

test('a body that is larger than the budget goes once it is alone', async () => {
  const { upload, settle } = budgetOf(10);
  const [small, large] = [upload(1), upload(12)];
  await small.send();
  const sent = large.send();
  await settle();
  expect(large.sent).toBe(0);

  small.end();

  expect(await sent).toBe(true);
});
