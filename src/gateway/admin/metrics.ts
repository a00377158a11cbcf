import { Registry } from 'prom-client';
import type { Circuit } from '../../index.js';
import type { MeasuredBacklog } from '../../telemetry/backlog-families.js';
import { BacklogMetrics } from '../../telemetry/backlog-metrics.js';
import { CircuitMetrics } from '../../telemetry/circuit-metrics.js';
import { type Endpoint, get } from './endpoint.js';

/** `/metrics`: what `recloser/prometheus` gives a library's user, with the unused backlogs too. */
export function startMetrics(
  circuits: readonly Circuit[],
  backlogs: readonly MeasuredBacklog[],
): { readonly endpoint: Endpoint; stop(): void } {
  const registry = new Registry();
  const ofCircuits = new CircuitMetrics(registry);
  const ofBacklogs = new BacklogMetrics(registry);
  const stops = [...circuits.map((one) => ofCircuits.add(one)), ...backlogs.map((one) => ofBacklogs.add(one))];
  return {
    endpoint: get(async () => ({ status: 200, type: registry.contentType, body: await registry.metrics() })),
    stop() {
      for (const stop of stops) stop();
    },
  };
}
