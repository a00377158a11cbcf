import { alternate, inOwnProcess } from '../rounds.js';
import type { OutageResult } from './measure-outage.js';

/** A mixed outage through the gateway: ordered writes, a few that always fail, and live reads beside the replay. */
export async function run(): Promise<void> {
  const { recloser } = await alternate(['recloser'], 3, () =>
    inOwnProcess<OutageResult>(new URL('measure-outage.ts', import.meta.url), []),
  );
  console.table(recloser);
}
