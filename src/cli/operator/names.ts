import type { CircuitsView } from '../../admin/views.js';
import type { AdminClient } from './client.js';
import { Failure } from './failure.js';

const NAMES_OFFERED = 20;

/** The circuit or group that was named, or else the only one. A group's circuit is named `group:key`. */
export async function oneCircuit(admin: AdminClient, given: string | undefined, find?: string): Promise<CircuitsView> {
  const { circuits, groups } = await admin.circuits();
  const isMember = given !== undefined && groups.some((group) => given.startsWith(`${group.name}:`));
  const name = isMember ? given : choose('circuit', [...circuits, ...groups], given).name;
  const view = await admin.circuits({ name, find });
  return { ...view, circuits: view.circuits.filter((circuit) => circuit.name === name) };
}

/** The backlog that was named, or else the only one. */
export async function backlogName(admin: AdminClient, given: string | undefined): Promise<string> {
  return choose('backlog', (await admin.backlogs()).backlogs, given).name;
}

/** The one that was named, or else the only one. */
export function choose<T extends { readonly name: string }>(kind: string, all: readonly T[], given?: string): T {
  const [match, another] = all.filter(({ name }) => given === undefined || name === given);
  if (match && !another) return match;
  if (all.length === 0) throw new Failure(`the admin port shows no ${kind}`);
  const problem = given === undefined ? `there are ${all.length} ${kind}s` : `there is no ${kind} "${given}"`;
  const names = all.slice(0, NAMES_OFFERED).map(({ name }) => name);
  const rest = all.length > names.length ? ', or another that `recloser status` lists' : '';
  throw new Failure(`${problem}; name one of: ${names.join(', ')}${rest}`);
}
