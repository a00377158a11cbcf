import { expect, test } from 'vitest';
import { MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { httpError, outage } from '../support/circuit.js';

const KEYS = 50;
const EVENTS = 1_500;
const WORKERS = 12;
const WORK = 100;
/** With one read and one event each, a third of what the service can do. */
const TICK = 50;
const DOWN_AT = 5 * SECOND;
const UP_AT = 35 * SECOND;

const isPoison = (n) => n % 100 === 99 - 7 * (Math.floor(n / 100) % 10);

/** So many workers with a queue before them. It sheds what would wait for more than three turns. */
function finiteService({ clock, sleep }) {
  const freeAt = Array(WORKERS).fill(0);
  return async () => {
    const now = clock.now();
    if (now >= DOWN_AT && now < UP_AT) throw outage;
    const start = Math.max(now, freeAt[0]);
    if (start - now > 3 * WORK) throw httpError(503);
    freeAt.shift();
    freeAt.push(start + WORK);
    await sleep(start + WORK - now);
  };
}

test('in a mixed outage order holds, only the poison dies, and live reads get through beside the replay', async () => {
  const machine = setUpBacklog({ deadHoldsKey: false });
  const { backlog, circuit, service, clock, dead, pass } = machine;
  const serve = finiteService(machine);
  service.answer = async (n) => {
    await serve();
    if (isPoison(n)) throw httpError(500);
  };

  const closings = [];
  circuit.on('state', ({ to }) => to === 'closed' && closings.push(clock.now()));
  const sends = [];
  const reads = [];
  for (const n of range(EVENTS)) {
    const at = clock.now();
    sends.push(backlog.send(n, { id: `${n}`, key: `k${n % KEYS}` }));
    reads.push(
      circuit.run(serve).then(
        () => ({ at, ok: true }),
        () => ({ at, ok: false }),
      ),
    );
    await pass(TICK, { step: TICK });
  }
  // A trickle of other events shows that the service is up, while one poison entry after another dies.
  const poisoned = range(EVENTS).filter(isPoison);
  for (let n = 0; dead.length < poisoned.length && clock.now() < 45 * MINUTE; n++) {
    sends.push(backlog.send(-1 - n));
    await pass(10 * SECOND, { step: SECOND });
  }
  await pass(MINUTE, { step: TICK });
  await Promise.all(sends);

  expect(dead.map(({ id }) => Number(id)).sort((a, b) => a - b)).toEqual(poisoned);
  for (const key of range(KEYS)) {
    const isOfKey = (n) => n >= 0 && n % KEYS === key;
    expect(service.received.filter(isOfKey)).toEqual(range(EVENTS).filter((n) => isOfKey(n) && !isPoison(n)));
  }
  expect(await backlog.stats()).toMatchObject({ pending: 0, dead: EVENTS / 100 });

  // The service has the capacity from its return, which the circuit learns of within a cooldown.
  expect(closings).toHaveLength(1);
  expect(closings[0] - UP_AT).toBeLessThan(5 * SECOND);
  const since = (await Promise.all(reads)).filter(({ at }) => at >= closings[0]);
  expect(since.filter(({ ok }) => ok).length / since.length).toBeGreaterThanOrEqual(0.95);
});
