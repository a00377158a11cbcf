import type { AdminClient } from './client.js';
import { Failure } from './failure.js';

/** The backlog that was named, or else the only one. */
export async function backlogName(admin: AdminClient, given: string | undefined): Promise<string> {
  return choose('backlog', (await admin.backlogs()).backlogs, given).name;
}

/** The one that was named, or else the only one. */
export function choose<T extends { readonly name: string }>(kind: string, all: readonly T[], given?: string): T {
  const [match, another] = all.filter(({ name }) => given === undefined || name === given);
  if (match && !another) return match;
  if (all.length === 0) throw new Failure(`the gateway has no ${kind}`);
  const problem = given === undefined ? `there are ${all.length} ${kind}s` : `there is no ${kind} "${given}"`;
  throw new Failure(`${problem}; name one of: ${all.map(({ name }) => name).join(', ')}`);
}
