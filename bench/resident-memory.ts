import { readFileSync } from 'node:fs';

/** Linux's figure for the resident memory of a process: `VmRSS` is the present one, and `VmHWM` the highest so far. */
export function mebibytes(pid: number, field: 'VmRSS' | 'VmHWM'): number {
  const [, kibibytes] = readFileSync(`/proc/${pid}/status`, 'utf8').match(`${field}:\\s*(\\d+)`) ?? [];
  return Math.round(Number(kibibytes) / 1_024);
}
