import { createBacklog, createCircuit, createCircuitGroup, createHosts } from 'recloser';
import { testStore } from 'recloser/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { errorOf, httpError, outage, settled } from '../support/circuit.js';
import { answersIn, dead, namesOf, refusedConnection, setUpService, shareOf, unavailable } from './service.js';

const THREE = ['a', 'b', 'c'];
const onlyC = (host) => (host === 'c' ? host : Promise.reject(refusedConnection()));
const hostArgs = { args: (_, { host }) => [host] };

describe('a request that was never sent goes to another host, with no retry', () => {
  test.each([
    ['run', (circuit) => circuit.run(({ host }) => onlyC(host), { retry: false })],
    ['protect', (circuit) => circuit.protect(onlyC, hostArgs)()],
    ['proxy', (circuit) => circuit.proxy({ get: onlyC }, { get: hostArgs }).get()],
    [
      'stream',
      async (circuit) => {
        const items = circuit.stream(async function* ({ host }) {
          yield await onlyC(host);
        });
        for await (const item of items) return item;
      },
    ],
  ])('in %s', async (_, call) => {
    const { circuit } = setUpService(THREE);
    for (let count = 0; count < 20; count++) expect(await call(circuit)).toBe('c');
    expect(circuit.snapshot().totals).toMatchObject({ success: 20, failure: 0 });
    expect(circuit.snapshot().hosts[0].totals.failure).toBeGreaterThan(0);
  });

  test("in a backlog's deliver, so that nothing is stored", async () => {
    const circuit = createCircuit({ name: 'orders', hosts: createHosts(THREE) });
    const backlog = createBacklog({
      name: 'orders',
      circuit,
      store: testStore(),
      deliver: (_, { host }) => onlyC(host),
    });
    onTestFinished(() => backlog.dispose());
    for (let order = 0; order < 10; order++) expect(await backlog.send({ order })).toMatchObject({ value: 'c' });
  });

  test('but to four at most, and the caller then gets the last error', async () => {
    const { set, start } = setUpService(namesOf(20));
    set(namesOf(20), dead);
    const call = start();
    await settled();
    expect(call.result).toBe('failed');
    expect(new Set(call.visits).size).toBe(4);
    expect(call.visits).toHaveLength(4);
  });

  test('but not after its caller has given up', async () => {
    const { circuit } = setUpService(THREE);
    const caller = new AbortController();
    const visits = [];
    const action = ({ host }) => {
      visits.push(host);
      caller.abort();
      return dead();
    };
    await errorOf(circuit.run(action, { signal: caller.signal }));
    await settled();
    expect(visits).toHaveLength(1);
  });
});

test.each([
  ['a reset connection', Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' })],
  ['a 503', httpError(503)],
])('a call that may have arrived is not sent again after %s', async (_, error) => {
  const { set, start } = setUpService(THREE);
  set(THREE, () => Promise.reject(error));
  const call = start();
  await settled();
  expect(call).toMatchObject({ result: 'failed', visits: [expect.any(String)] });
});

test.each([1, 2, 3, 4, 5])('each retry goes to a host that the call has not used (seed %i)', async (seed) => {
  const { set, start, clock } = setUpService(THREE, { seed, retry: { attempts: 3 } });
  set(THREE, unavailable);
  const call = start();
  for (let turn = 0; turn < 3; turn++) await settled().then(() => clock.advance(1_000));
  expect(call.visits.toSorted()).toEqual(THREE);
});

test('a hedge goes to another host, and the loser is left with no call in flight', async () => {
  const { set, traffic, circuit, clock } = setUpService(THREE, { hedge: true });
  set(THREE, () => answersIn(clock.random() < 0.02 ? 1_000 : 20)(clock));
  const hedged = (await traffic(2_000)).filter(({ visits }) => visits.length > 1);
  await settled().then(() => clock.advance(2_000));
  await settled();
  expect(hedged.length).toBeGreaterThan(10);
  expect(hedged.filter(({ visits }) => visits[0] === visits[1])).toEqual([]);
  expect(circuit.snapshot().hosts).toMatchObject(Array(3).fill({ inFlight: 0, totals: { failure: 0 } }));
});

test("a retry does not wait out one host's Retry-After", async () => {
  const { set, traffic } = setUpService(THREE, { retry: {} });
  set('a', () => Promise.reject(httpError(503, { 'retry-after': '60' })));
  const calls = await traffic(200);
  await traffic(200);
  expect(shareOf(calls, 'a')).toBeGreaterThan(0);
  expect(calls.filter(({ result }) => result !== 'served')).toEqual([]);
});

test("a permit has a host, and its verdict is that host's", async () => {
  const { circuit, stateOf } = setUpService(['a', 'b']);
  const permits = await Promise.all(Array.from({ length: 20 }, () => circuit.acquire()));
  const onA = permits.filter(({ host }) => host === 'a');
  for (const permit of onA) permit.done('failure');
  expect([stateOf('a'), stateOf('b'), circuit.state]).toEqual(['open', 'closed', 'closed']);
});

test('a host that breaks off every stream is ejected, and the circuit stays closed', async () => {
  const { circuit, clock, stateOf, states } = setUpService(['a', 'b']);
  async function* answer({ host }) {
    yield 'first';
    if (host === 'a') throw outage;
  }
  for (let count = 0; count < 1_000 && stateOf('a') === 'closed'; count++) {
    const items = circuit.stream(answer);
    await items.next();
    await items.next().catch(() => {});
    clock.advance(10);
  }
  expect(stateOf('a')).toBe('open');
  expect(states).toEqual([]);
});

test('a health check goes from host to host until one passes, and the probes follow it', async () => {
  const healthCheck = ({ host }) => host === 'c';
  const { set, traffic, circuit, clock } = setUpService(THREE, { healthCheck });
  set(THREE, unavailable);
  await traffic(100);
  expect(circuit.state).toBe('open');
  clock.advance(1_000);
  for (let probe = 0; probe < 3; probe++) expect(await circuit.run(({ host }) => host)).toBe('c');
  expect(circuit.state).toBe('closed');
});

test('a host that is first read after the timeout is left with no call in flight', async () => {
  const { circuit, clock } = setUpService(THREE);
  const permit = await circuit.acquire();
  clock.advance(10_000);
  expect(THREE).toContain(permit.host);
  expect(circuit.snapshot().hosts.map(({ inFlight }) => inFlight)).toEqual([0, 0, 0]);
});

describe('update', () => {
  test('keeps what is known of the hosts that stay, and the standby, and warms a new host up', async () => {
    const { hosts, set, traffic, circuit } = setUpService(THREE, { standby: ['eu'] });
    set('a', dead);
    await traffic(2_000);
    const [a, b, , eu] = circuit.snapshot().hosts;
    hosts.update(['a', 'b', 'd']);
    expect(a.state).not.toBe('closed');
    expect(circuit.snapshot().hosts).toEqual([a, b, expect.objectContaining({ host: 'd' }), eu]);
    const calls = await traffic(1_000);
    expect(shareOf(calls, 'c')).toBe(0);
    expect(shareOf(calls, 'd')).toSatisfy((share) => share > 0 && share < 0.15);
  });

  test('lets calls in flight on a removed host end well', async () => {
    const { hosts, set, start, traffic } = setUpService(['a']);
    set('a', answersIn(100));
    const call = start();
    hosts.update(['b']);
    expect(shareOf(await traffic(200), 'b')).toBe(1);
    expect(call).toMatchObject({ result: 'served', visits: ['a'] });
  });

  test.each([
    [[], 'hosts is empty; give at least one host'],
    ['a', 'hosts is "a"; give a list of hosts'],
    [['a', 7], 'hosts[1] is 7; give text'],
    [namesOf(1_001), 'give at most 1000'],
  ])('refuses a bad list and keeps the old one (%#)', async (list, message) => {
    const { hosts, circuit } = setUpService(['a', 'a'], { standby: ['a'] });
    expect(() => hosts.update(list)).toThrow(message);
    expect(circuit.snapshot().hosts).toMatchObject([{ host: 'a', standby: false }]);
  });
});

test('hosts are refused as a plain list, and for a group', () => {
  expect(() => createCircuit({ name: 'orders', hosts: THREE })).toThrow('give what createHosts(list) returns');
  expect(() => createCircuitGroup({ name: 'orders', hosts: createHosts(THREE) })).toThrow('give them to one circuit');
});

test('a snapshot leaves out the password of a host, which the action still gets', async () => {
  const { circuit } = setUpService(['https://me:secret@a.example/v1']);
  expect(await circuit.run(({ host }) => host)).toBe('https://me:secret@a.example/v1');
  expect(circuit.snapshot().hosts[0].host).toBe('https://a.example/v1');
});
