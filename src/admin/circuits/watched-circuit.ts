import { settingsOf } from '../../circuit/contract.js';
import type { Circuit } from '../../index.js';
import { hostFinding } from '../concerns/of-host.js';
import { watchCalls } from '../concerns/recent-calls.js';
import type { CircuitView, Headline, Past } from '../views.js';
import { timeAgo } from './circuit-time.js';
import { headlineOf } from './headline.js';
import { noteBusy } from './held-back.js';
import { countHosts, hostsToShow } from './hosts.js';
import type { ViewOptions } from './input.js';
import { onChange, Recorder } from './recorder.js';

/** One circuit, with its recent past. */
export class WatchedCircuit {
  readonly circuit: Circuit;
  readonly #url: string | undefined;
  readonly #recorder: Recorder;
  readonly #stops: (() => void)[];

  constructor(circuit: Circuit, url: string | undefined) {
    const recorder = new Recorder(circuit.snapshot().totals);
    this.circuit = circuit;
    this.#url = url;
    this.#recorder = recorder;
    this.#stops = [
      watchCalls(circuit, () => circuit),
      ...onChange(
        circuit,
        () => circuit,
        (_, change) => recorder.changed(circuit, change),
      ),
      circuit.on('host', (change) => recorder.partChanged(change.host, change)),
      circuit.on('operation', (change) => recorder.partChanged(change.operation, change)),
      circuit.on('refusal', ({ code }) => code === 'CIRCUIT_BUSY' && noteBusy(circuit)),
    ];
  }

  sample(pending: number | null): void {
    const { totals, pacer } = this.circuit.snapshot();
    this.#recorder.history.add(totals, pacer?.pausedFor ? undefined : pacer?.limit, pending);
  }

  headline(): Headline {
    return { ...headlineOf(this.circuit), url: this.#url };
  }

  view(options: ViewOptions): CircuitView {
    return { ...viewOf(this.circuit, options, () => this.#recorder.past(options)), url: this.#url };
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }
}

/** `past` is read after the snapshot is taken, since taking it may end a cooldown, which is a change. */
export function viewOf(circuit: Circuit, { find }: ViewOptions, past: () => Past): CircuitView {
  const snapshot = circuit.snapshot();
  const { hosts, outage } = snapshot;
  const at = timeAgo(circuit, outage?.age ?? 0) ?? Date.now() - (outage?.age ?? 0);
  return {
    ...snapshot,
    ...headlineOf(circuit, snapshot),
    ...past(),
    opening: outage && { from: 'closed', to: 'open', reason: outage.reason, at },
    hosts:
      hosts &&
      hostsToShow(hosts, find).map((host) => {
        const finding = hostFinding(host);
        return finding ? { ...host, concern: { subject: circuit.name, ...finding } } : host;
      }),
    hasHealthCheck: settingsOf(circuit).healthCheck ? true : undefined,
    hostCounts: hosts && countHosts(hosts),
  };
}
