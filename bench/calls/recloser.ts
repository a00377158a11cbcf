// The ways to call through Recloser. Each checks that the circuit saw every call, and that its feature was at work.
import assert from 'node:assert/strict';
import {
  type CallOptions,
  type Circuit,
  type CircuitOptions,
  createCircuit,
  createCircuitGroup,
  createHosts,
} from 'recloser';
import type { Contender, Setup, Work } from './contender.js';

type Options = Omit<CircuitOptions, 'name'>;

const MAX_AGE = 60_000;
const fail = () => Promise.reject(new Error('The service is down'));

export function through(
  use: (circuit: Circuit, work: Work) => Contender | Promise<Contender>,
  options: Options = {},
): Setup {
  return async (work) => {
    const circuit = createCircuit({ name: 'bench', ...options });
    const contender = await use(circuit, work);
    return {
      ...contender,
      check(calls) {
        assert.equal(circuit.snapshot().totals.success, calls, 'calls went round the circuit');
        return contender.check?.(calls);
      },
    };
  };
}

export function run(options?: Options): Setup {
  return through((circuit, work) => ({ call: () => circuit.run(work) }), options);
}

/** The call's options are made anew for each call, as they are when written in place. */
export function runWith(callOptions: () => CallOptions<unknown, unknown>): Setup {
  return through((circuit, work) => ({ call: () => circuit.run(work, callOptions()) }));
}

export function group(size: number): Setup {
  return (work) => {
    const circuits = createCircuitGroup({ name: 'bench' });
    const keys = Array.from({ length: size }, (_, index) => `tenant-${index}`);
    let turn = 0;
    return {
      call: () => circuits.get(keys[turn++ % size] as string).run(work),
      check(calls) {
        const successes = keys.reduce((sum, key) => sum + circuits.get(key).snapshot().totals.success, 0);
        assert.equal(successes, calls, 'calls went round the group');
      },
    };
  };
}

export const protect = through((circuit, work) => {
  const getOrder = circuit.protect(work as (id: unknown) => Promise<unknown>);
  return { call: () => getOrder(42) };
});

export const proxy = through((circuit, work) => {
  const client = circuit.proxy({ getOrder: work as (id: unknown) => Promise<unknown> });
  return { call: () => client.getOrder(42) };
});

export const acquire = through((circuit, work) => ({
  async call() {
    const permit = await circuit.acquire();
    const value = await work(permit);
    permit.done('success');
    return value;
  },
}));

export const lastingSignal: Setup = (work) => {
  const { signal } = new AbortController();
  return runWith(() => ({ signal }))(work);
};

/** The signals are made beforehand, since the caller pays for that with or without a circuit. */
export const newSignals = through((circuit, work) => {
  let signals: AbortSignal[] = [];
  return {
    prepare(calls) {
      signals = Array.from({ length: calls }, () => new AbortController().signal);
    },
    call: () => circuit.run(work, { signal: signals.pop() as AbortSignal }),
  };
});

/** With several keys, each call builds its own, and that is timed. */
export function stale(keys: number): Setup {
  return through((circuit, work) => {
    let turn = 0;
    const ask = (action: Work) =>
      circuit.run(action, { stale: { key: keys > 1 ? `order ${turn++ % keys}` : 'orders', maxAge: MAX_AGE } });
    return {
      call: () => ask(work),
      async check() {
        for (let key = 0; key < keys; key++) assert.ok(await ask(fail), 'an answer was not kept');
      },
    };
  });
}

export const coalesce = through((circuit, work) => {
  let turn = 0;
  const ask = (id: number) => circuit.run(work, { coalesce: { key: `order ${id}` } });
  return {
    call: () => ask(turn++ % 5_000),
    async check(calls) {
      await Promise.all([ask(1), ask(1)]);
      assert.equal(circuit.snapshot().totals.success, calls + 1, 'equal calls did not share an attempt');
    },
  };
});

export function hosts(count: number): Setup {
  const names = Array.from({ length: count }, (_, index) => `http://host-${index}`);
  const use = (circuit: Circuit, work: Work): Contender => ({
    call: () => circuit.run(work),
    check(calls) {
      const served = circuit.snapshot().hosts?.map(({ totals }) => totals.success) ?? [];
      assert.equal(served.filter(Boolean).length, count, 'a host got no calls');
      assert.equal(
        served.reduce((sum, one) => sum + one),
        calls,
      );
    },
  });
  return (work) => through(use, { hosts: createHosts(names) })(work);
}

export const stream = through((circuit, work) => ({
  call: async () => circuit.stream(work as () => Promise<AsyncIterable<unknown>>),
}));

export const prometheus = through(async (circuit, work) => {
  const [{ Registry }, { collectMetrics }] = await Promise.all([import('prom-client'), import('recloser/prometheus')]);
  const registry = new Registry();
  collectMetrics(circuit, { registry });
  return {
    call: () => circuit.run(work),
    async check(calls) {
      const lines = (await registry.metrics()).split('\n');
      assert.ok(lines.includes(`recloser_calls_total{circuit="bench",verdict="success"} ${calls}`));
      assert.ok(lines.includes(`recloser_call_duration_seconds_count{circuit="bench"} ${calls}`));
    },
  };
});

/** With the SDK's metrics, and no span. */
export const openTelemetry = through(async (circuit, work) => {
  const [sdk, { instrument }] = await Promise.all([import('@opentelemetry/sdk-metrics'), import('recloser/otel')]);
  const exporter = new sdk.InMemoryMetricExporter(sdk.AggregationTemporality.CUMULATIVE);
  const reader = new sdk.PeriodicExportingMetricReader({ exporter });
  instrument(circuit, { meterProvider: new sdk.MeterProvider({ readers: [reader] }) });
  return {
    call: () => circuit.run(work),
    async check(calls) {
      const { metrics = [] } = (await reader.collect()).resourceMetrics.scopeMetrics[0] ?? {};
      const durations = metrics.find((metric) => metric.dataPointType === sdk.DataPointType.HISTOGRAM);
      assert.equal(durations?.dataPoints[0]?.value.count, calls);
    },
  };
});
