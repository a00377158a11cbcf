import type { Registry } from 'prom-client';
import { OptionError } from '../support/readers.js';
import { BACKLOG_FAMILIES, type BacklogFamily, type MeasuredBacklog } from './backlog-families.js';
import { BacklogTally } from './backlog-tally.js';
import type { Series } from './circuit-families.js';
import { registerFamily } from './prometheus-family.js';

/** The metrics of all the backlogs on one Prometheus registry. */
export class BacklogMetrics {
  readonly #tallies = new Map<string, BacklogTally>();

  constructor(registry: Registry) {
    for (const [name, family] of Object.entries(BACKLOG_FAMILIES)) {
      registerFamily(
        registry,
        { name, help: family.help, aggregator: family.aggregator, labelNames: ['backlog'] },
        () => this.#seriesOf(family),
      );
    }
  }

  /** Returns the function that removes it. */
  add(backlog: MeasuredBacklog): () => void {
    const { name } = backlog;
    if (this.#tallies.has(name)) {
      throw new OptionError(
        'registry',
        `already has a backlog ${JSON.stringify(name)}; stop that, or use another name`,
      );
    }
    const tally = new BacklogTally(backlog);
    this.#tallies.set(name, tally);
    return () => {
      tally.stop();
      this.#tallies.delete(name);
    };
  }

  async #seriesOf(family: BacklogFamily): Promise<Series[]> {
    const series = await Promise.all([...this.#tallies.values()].map((tally) => tally.seriesOf(family)));
    return series.flat();
  }
}
