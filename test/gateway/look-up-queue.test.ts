// Several names that share one resolver, of which some time out.
import { expect, test } from 'vitest';
import { HostName } from '../../dist/gateway/service/host-name.js';
import { seededClock } from '../support/clock.js';

const DOWN = ['a.down', 'b.down', 'c.down'];
const at = (address) => [{ address, family: 4 }];
const settle = () => new Promise(setImmediate);

/** A resolver whose look-ups of `*.down` fail after 10 s, while `isInTrouble`. `hanging` has the names of those. */
function system() {
  const clock = seededClock();
  const self = {
    isInTrouble: true,
    address: '127.0.0.2',
    hanging: [],
    asked: [],
    mostHanging: 0,
    follow(name) {
      const followed = new HostName(name, resolver, clock, { changed() {}, moved() {}, entered() {} });
      followed.start();
      return followed;
    },
    async pass(seconds) {
      await settle();
      for (let i = 0; i < seconds; i++) {
        clock.advance(1_000);
        await settle();
      }
    },
  };
  async function resolver(name) {
    self.asked.push(name);
    if (!self.isInTrouble || !name.endsWith('.down')) return at(self.address);
    self.mostHanging = Math.max(self.mostHanging, self.hanging.push(name));
    await new Promise((resolve) => clock.setTimeout(resolve, 10_000));
    self.hanging.shift();
    throw Object.assign(new Error('timed out'), { code: 'EAI_AGAIN' });
  }
  return self;
}

test.each(['idle', 'busy'])('%s names that begin to time out leave a thread for the stores', async (kind) => {
  const names = Object.assign(system(), { isInTrouble: false });
  const down = DOWN.map(names.follow);
  await names.pass(1);
  names.isInTrouble = true;

  for (let second = 0; second < 120; second++) {
    if (kind === 'busy') for (const name of down) void name.addresses();
    await names.pass(1);
  }

  expect(names.mostHanging).toBe(1);
  expect(new Set(names.asked.slice(-3))).toEqual(new Set(DOWN));
});

test('a healthy name that has moved is found at once, beside names that keep timing out', async () => {
  const names = system();
  const [healthy] = ['orders', ...DOWN].map(names.follow);
  await names.pass(42);
  expect(names.hanging).toHaveLength(1);

  names.address = '127.0.0.3';

  expect(await healthy.addresses()).toEqual(at('127.0.0.3'));
});

test('the first connection to a healthy name does not wait for the names before it', async () => {
  const names = system();
  const healthy = [...DOWN, 'orders'].map(names.follow).at(-1);

  expect(await healthy.addresses()).toEqual(at(names.address));
});

test('connections do not wait for a look-up that is already overdue', async () => {
  const names = Object.assign(system(), { isInTrouble: false });
  const name = names.follow('a.down');
  await names.pass(1);
  names.isInTrouble = true;
  await names.pass(5);

  expect(await name.addresses()).toEqual(at(names.address));
});

test('services with one name share its look-up, which is dropped only when all of them have stopped', async () => {
  const names = system();
  const [first, shared, , last] = ['a.down', 'b.down', 'b.down', 'c.down'].map(names.follow);

  for (const name of [first, shared, last]) name.stop();
  await names.pass(20);

  expect(names.asked).toEqual(['a.down', 'b.down']);
});
