import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';

/** A folder that lasts as long as this process. It is in the project, since the system's may be in memory. */
export function scratchFolder(): string {
  mkdirSync('.recloser', { recursive: true });
  const folder = mkdtempSync('.recloser/bench-');
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
