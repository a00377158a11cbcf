import { AggregatorRegistry, Histogram, Registry } from 'prom-client';
import { createCircuitGroup, createHosts } from 'recloser';
import { collectMetrics } from 'recloser/prometheus';
import { expect, test } from 'vitest';
import { brokenFleetStore, circuitNamed, gatedStore, heldBacklog } from '../support/admin.js';
import { seededClock } from '../support/clock.js';
import { promtool } from '../support/promtool.js';

const fail = (circuit) => circuit.run(() => Promise.reject(new Error()), { fallback: () => 'fallback' });

function watching(sources, options = {}) {
  const registry = new Registry();
  const stop = collectMetrics(sources, { registry, ...options });
  return { registry, stop, scrape: async () => (await registry.metrics()).split('\n') };
}

test('hosts are counted by state, and at most fifty have series of their own', async () => {
  const hosts = createHosts(
    Array.from({ length: 300 }, (_, index) => `host-${index}`),
    { standby: ['eu'] },
  );
  const circuit = circuitNamed('orders', { hosts, clock: seededClock() });
  const { scrape } = watching(circuit);
  const weights = async () => (await scrape()).filter((line) => line.startsWith('recloser_host_weight{'));
  expect(await scrape()).toContain('recloser_hosts{circuit="orders",state="closed"} 301');
  expect(await weights()).toHaveLength(50);

  hosts.update(['host-0']);
  for (let call = 0; call < 5; call++) await circuit.run(({ host }) => Promise.reject(host), { fallback: () => 0 });
  expect(await scrape()).toContain('recloser_host_failures_total{circuit="orders",host="host-0"} 5');
  expect(await weights()).toEqual([
    'recloser_host_weight{circuit="orders",host="eu"} 1',
    'recloser_host_weight{circuit="orders",host="host-0"} 0',
  ]);
});

test('an outage shows in the state, the calls, the refusals, the latency and the pacer', async () => {
  const clock = seededClock();
  const options = { clock, trip: { consecutive: 1 }, cooldown: 1_000, probes: { calls: 1 }, ramp: true };
  const circuit = circuitNamed('orders', options);
  const { scrape } = watching(circuit);
  await circuit.run(() => clock.advance(250));
  await fail(circuit);
  await fail(circuit);

  await scrape();
  expect(await scrape()).toEqual(
    expect.arrayContaining([
      'recloser_circuit_state{circuit="orders",state="open"} 1',
      'recloser_circuit_state{circuit="orders",state="closed"} 0',
      'recloser_calls_total{circuit="orders",verdict="success"} 1',
      'recloser_calls_total{circuit="orders",verdict="failure"} 1',
      'recloser_refusals_total{circuit="orders",reason="open"} 1',
      'recloser_fallbacks_total{circuit="orders",source="fallback"} 2',
      'recloser_fallbacks_total{circuit="orders",source="stale"} 0',
      'recloser_call_duration_seconds_sum{circuit="orders"} 0.25',
    ]),
  );
  clock.advance(1_000);
  await circuit.run(() => 'ok');
  expect(await scrape()).toContain(`recloser_pacer_limit{circuit="orders"} ${circuit.snapshot().pacer.limit}`);
});

test.each([Registry.PROMETHEUS_CONTENT_TYPE, Registry.OPENMETRICS_CONTENT_TYPE])(
  "durations read as those of prom-client's own histogram do, alone and in a cluster, as %s",
  async (contentType) => {
    const name = 'recloser_call_duration_seconds';
    const buckets = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
    const [ours, theirs] = [new Registry(contentType), new Registry(contentType)];
    const clock = seededClock();
    const circuit = circuitNamed('a "b"', { clock, timeout: false });
    collectMetrics(circuit, { registry: ours });
    const { help } = ours.getSingleMetric(name);
    const histogram = new Histogram({ name, help, buckets, labelNames: ['circuit'], registers: [theirs] });
    for (const ms of [0, 1, 2, 5, 250, 250, 251, 30_000, 30_001]) {
      await circuit.run(() => clock.advance(ms));
      histogram.observe({ circuit: circuit.name }, ms / 1_000);
    }

    const text = (registry) => registry.getSingleMetricAsString(name);
    async function ofTwoWorkers(registry) {
      registry.setDefaultLabels({ zone: 'eu' });
      const metrics = await registry.getMetricsAsJSON();
      return text(AggregatorRegistry.aggregate([metrics, metrics], contentType));
    }
    expect(await text(ours)).toBe(await text(theirs));
    expect(await ofTwoWorkers(ours)).toBe(await ofTwoWorkers(theirs));

    ours.resetMetrics();
    expect(await text(ours)).toMatch(/_count{.*} 0$/);
  },
);

test('with members: 0, a group has the same series however many keys it has', async () => {
  const group = createCircuitGroup({ name: 'hosts', clock: seededClock(), trip: { consecutive: 1 } });
  const { scrape } = watching(group, { members: 0 });
  const before = await scrape();
  for (let key = 0; key < 50; key++) await fail(group.get(`host-${key}`));
  expect(await scrape()).toHaveLength(before.length);
  expect(await scrape()).toContain('recloser_circuit_state{circuit="hosts",state="open"} 50');
});

test('a group names the twenty members that fail most: open ones first, and then those that failed lately', async () => {
  const clock = seededClock();
  const group = createCircuitGroup({ name: 'hosts', clock, trip: { consecutive: 5 }, cooldown: 3_600_000 });
  const { scrape } = watching(group);
  const named = async () => (await scrape()).filter((line) => line.startsWith('recloser_member_'));
  await group.get('healthy').run(() => 'ok');
  expect(await named()).toEqual([]);

  for (let call = 0; call < 4; call++) await fail(group.get('earlier'));
  for (let call = 0; call < 5; call++) await fail(group.get('down'));
  clock.advance(300_000);
  for (let key = 0; key < 50; key++) await fail(group.get(`host-${key}`));
  await fail(group.get('host-49'));

  const lines = await named();
  expect(lines).toHaveLength(40);
  expect(lines).toContain('recloser_member_open{circuit="hosts",member="down"} 1');
  expect(lines).toContain('recloser_member_open{circuit="hosts",member="host-49"} 0');
  expect(lines).toContain('recloser_member_failures_total{circuit="hosts",member="host-49"} 2');
  expect(lines.join()).not.toMatch(/earlier|healthy/);
});

test("the circuit's timeouts and a client's are counted, and are still among the failures", async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, timeout: 100 });
  const { scrape } = watching(circuit);
  const hung = circuit.run(() => new Promise(() => {}), { fallback: () => 0 });
  clock.advance(100);
  await hung;
  await circuit.run(() => Promise.reject(new DOMException('late', 'TimeoutError')), { fallback: () => 0 });
  await fail(circuit);
  expect(await scrape()).toContain('recloser_timeouts_total{circuit="orders"} 2');
  expect(await scrape()).toContain('recloser_calls_total{circuit="orders",verdict="failure"} 3');
});

test('a stream that falls silent counts as a timeout', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock });
  const { scrape } = watching(circuit);
  async function* oneItem() {
    yield 1;
    await new Promise(() => {});
  }
  const items = circuit.stream(oneItem, { idle: 100 });
  await items.next();
  const next = items.next();
  clock.advance(100);
  await expect(next).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(await scrape()).toContain('recloser_timeouts_total{circuit="orders"} 1');
});

test('circuits share a registry, each name once, and one that is stopped leaves no series', async () => {
  const orders = circuitNamed('orders');
  const { registry, stop } = watching(orders);
  collectMetrics(circuitNamed('stock'), { registry });
  expect(() => collectMetrics([circuitNamed('other'), orders], { registry })).toThrow(/already has a circuit "orders"/);

  stop();
  await orders.run(() => 'ok');
  expect(await registry.metrics()).not.toMatch(/circuit="(orders|other)"/);
  expect(await registry.metrics()).toContain('circuit="stock"');

  registry.clear();
  collectMetrics(orders, { registry });
  expect(await registry.metrics()).toContain('circuit="orders"');
});

test.each(['fails', 'is frozen'])('a store that %s costs a scrape only its own figures', async (fault) => {
  const { store, gate } = gatedStore();
  const { entries, queue } = heldBacklog(store);
  const { scrape } = watching(entries);
  await queue('a');
  let thaw = () => {};
  const frozen = new Promise((resolve) => (thaw = resolve));
  gate.before = () => (fault === 'fails' ? Promise.reject(new Error('disk full')) : frozen);

  const lines = await scrape();
  expect(lines).toContain('recloser_backlog_store_up{backlog="events"} 0');
  expect(lines).toContain('recloser_backlog_queued_total{backlog="events"} 1');
  expect(lines.filter((line) => line.startsWith('recloser_backlog_pending'))).toEqual([]);

  gate.before = async () => {};
  thaw();
  await expect.poll(scrape).toContain('recloser_backlog_pending_entries{backlog="events"} 1');
});

test('promtool finds no fault in the exposition, whatever a name holds', async () => {
  const odd = circuitNamed('a "b"\\\nc', { store: brokenFleetStore(), limit: { concurrency: 'auto' } });
  const { registry } = watching([odd, heldBacklog().entries]);
  await odd.run(() => 'ok');
  expect(promtool(['check', 'metrics'], await registry.metrics())).toEqual({ status: 0, output: '' });
});
