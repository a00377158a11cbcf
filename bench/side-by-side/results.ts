import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Timeline } from './recorded-service.js';
import type { Contender, ServiceName } from './scenario.js';

/** One contender on one service. */
export interface Run extends Timeline {
  service: ServiceName;
  contender: Contender;
  /** Events that the service never processed, and that the contender no longer meant to deliver. */
  lost: number;
  /** The machine's load average over the run's minute. */
  load: number;
}

const FILE = fileURLToPath(new URL('./results.json', import.meta.url));
const VERSION = 1;

export function saveRuns(runs: readonly Run[]): void {
  writeFileSync(FILE, JSON.stringify({ version: VERSION, runs }));
  // The file is committed, so it must pass the lint.
  execFileSync('npx', ['biome', 'format', '--write', FILE]);
}

export function loadRuns(): Run[] {
  const { version, runs } = JSON.parse(readFileSync(FILE, 'utf8'));
  if (version !== VERSION) throw new Error(`${FILE} has version ${version}, not ${VERSION}; run the benchmark again`);
  return runs;
}
