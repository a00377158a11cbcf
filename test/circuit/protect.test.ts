import { expect, test, vi } from 'vitest';
import { errorOf, outage, settled, setUp } from '../support/circuit.js';

test('a protected method keeps its arguments and its this, and its use of a sibling is one call', async () => {
  const { circuit } = setUp();
  const till = {
    price: () => 3,
    total: circuit.protect(function (count, tip) {
      return this.price() * count + tip;
    }),
  };
  expect(await till.total(2, 1)).toBe(7);
  expect(circuit.snapshot().totals.success).toBe(1);
});

test('args hands the signal to the function, which the timeout then aborts', async () => {
  const { circuit, clock } = setUp();
  const load = vi.fn((_id, _options?) => new Promise(() => {}));
  const call = errorOf(circuit.protect(load, { timeout: 50, args: ([id], { signal }) => [id, { signal }] })(7));
  clock.advance(50);
  const [id, { signal }] = load.mock.calls[0];
  expect([id, signal.reason]).toEqual([7, await call]);
});

test('each attempt rewrites the arguments as the caller gave them', async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2 } });
  const load = vi.fn(() => Promise.reject(outage));
  const args = (given, { attempt }) => {
    given.push(attempt);
    return given;
  };
  const call = errorOf(circuit.protect(load, { args })('id'));
  await settled();
  clock.advance(100);
  await call;
  expect(load.mock.calls).toEqual([
    ['id', 1],
    ['id', 2],
  ]);
});

test('the fallback gets the error and then the arguments', async () => {
  const getOrder = setUp().circuit.protect((_id) => Promise.reject(outage), { fallback: (error, id) => [error, id] });
  expect(await getOrder(7)).toEqual([outage, 7]);
});

test('a protected function rejects, and never throws', async () => {
  const getOrder = setUp().circuit.protect(() => 'order', { signal: AbortSignal.abort('left') });
  await expect(getOrder()).rejects.toBe('left');
});
