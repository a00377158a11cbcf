import { setTimeout as sleep } from 'node:timers/promises';
import { Counter, collectDefaultMetrics, Registry } from 'prom-client';
import { BacklogMetrics, CircuitMetrics } from '../telemetry/prometheus-metrics.js';
import type { MetricSource } from '../telemetry/sources.js';
import { type Endpoint, get } from './http/endpoint.js';
import type { Overview } from './views.js';

export interface Metrics {
  readonly endpoint: Endpoint;
  /** Replaces the sources. Those that stay keep their counts. */
  show(sources: readonly MetricSource[]): void;
}

export interface RequestCount {
  readonly route: string;
  readonly status: string;
  readonly source: string;
  readonly count: number;
}

/** A gateway's requests so far. */
export interface RequestTotals {
  all(): Iterable<RequestCount>;
  refusedSignatures(): NonNullable<Overview['refusedSignatures']>;
  /** The time since each route last refused a signature, for those that have. */
  sinceRefusedSignature(): Iterable<readonly [route: string, age: number]>;
}

/** `/metrics`: what `recloser/prometheus` gives a library's user, with the unused backlogs and the process too. */
export function startMetrics(refusals?: ReadonlyMap<string, number>, requests?: RequestTotals): Metrics {
  const registry = new Registry();
  const ofCircuits = new CircuitMetrics(registry);
  const ofBacklogs = new BacklogMetrics(registry);
  const stops = new Map<MetricSource, () => void>();
  if (refusals) showRefusals(registry, refusals);
  if (requests) showRequests(registry, requests);
  let watching: Promise<void> | undefined;
  return {
    endpoint: get(async () => {
      watching ??= watchProcess(registry);
      await watching;
      return { status: 200, type: registry.contentType, body: await registry.metrics() };
    }),
    show(sources) {
      const wanted = new Set(sources);
      for (const [source, stop] of stops) if (!wanted.has(source) && stops.delete(source)) stop();
      for (const source of sources) {
        if (!stops.has(source)) stops.set(source, 'stats' in source ? ofBacklogs.add(source) : ofCircuits.add(source));
      }
    },
  };
}

/** Adds the counter of a gateway's refusals at its own limits. */
export function showRefusals(registry: Registry, refusals: ReadonlyMap<string, number>): void {
  new Counter({
    name: 'recloser_gateway_refusals_total',
    help: "Requests and connections that were refused or cut at one of the gateway's limits.",
    labelNames: ['limit'],
    registers: [registry],
    collect() {
      this.reset();
      for (const [limit, count] of refusals) this.inc({ limit }, count);
    },
  });
}

/** Adds the counter of a gateway's requests. The gateway keeps the counts, so prom-client costs a request nothing. */
export function showRequests(registry: Registry, requests: RequestTotals): void {
  new Counter({
    name: 'recloser_requests_total',
    help: "Clients' requests that have ended, by their route, the status that they got, and who gave it.",
    labelNames: ['route', 'status', 'source'],
    registers: [registry],
    collect() {
      this.reset();
      for (const { count, ...labels } of requests.all()) this.inc(labels, count);
    },
  });
}

/**
 * Starts the process's metrics. They run a 10 ms timer and observe each garbage collection until the process ends,
 * so they start only at the first scrape.
 */
function watchProcess(register: Registry): Promise<void> {
  collectDefaultMetrics({ register });
  // Until that timer has a sample, the lag reads as NaN, and its minimum as 292 years.
  return sleep(50);
}
