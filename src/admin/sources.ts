import { Backlog } from '../backlog/backlog.js';
import { type Circuit, type CircuitGroup, OptionError } from '../index.js';
import { readSources } from '../telemetry/sources.js';
import type { Shown } from './admin.js';

/** What the admin port can show. A backlog brings its circuit or group along. */
// biome-ignore lint/suspicious/noExplicitAny: a backlog both takes and gives its payloads, so no other type fits all
export type AdminSource = Circuit | CircuitGroup | Backlog<any, any>;

/** Throws an `OptionError` for anything else, and for two sources that an operator could not tell apart. */
export function shownOf(given: AdminSource | readonly AdminSource[]): Shown {
  const sources = readSources(given) as AdminSource[];
  const backlogs = distinct(
    'backlogs',
    sources.filter((source) => source instanceof Backlog),
  );
  const circuits = distinct(
    'circuits',
    sources.map((source) => (source instanceof Backlog ? source.circuit : source)),
  );
  return {
    services: circuits.map((circuit) => ({ circuit })),
    backlogs: backlogs.map((entries) => ({ entries, circuit: entries.circuit })),
  };
}

function distinct<Source extends AdminSource>(kind: string, sources: readonly Source[]): Source[] {
  const byName = new Map<string, Source>();
  for (const source of sources) {
    if ((byName.get(source.name) ?? source) !== source) {
      throw new OptionError('the sources', `have two ${kind} named ${JSON.stringify(source.name)}; rename one`);
    }
    byName.set(source.name, source);
  }
  return [...byName.values()];
}
