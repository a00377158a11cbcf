import type { HostSnapshot } from '../../index.js';
import { hostFinding } from '../concerns/of-host.js';
import type { HostRole } from '../views.js';

const HOSTS_SHOWN = 20;

export function roleOf({ state, standby }: HostSnapshot): HostRole {
  if (state !== 'closed') return 'ejected';
  return standby ? 'standby' : 'serving';
}

export function countHosts(hosts: readonly HostSnapshot[]): Record<HostRole, number> {
  const counts = { serving: 0, ejected: 0, standby: 0 };
  for (const host of hosts) counts[roleOf(host)]++;
  return counts;
}

/** The hosts whose name has the text `find`. A long list is cut, and then has the ejected and failing ones first. */
export function hostsToShow(hosts: readonly HostSnapshot[], find = ''): HostSnapshot[] {
  const found = hosts.filter(({ host }) => host.toLowerCase().includes(find.toLowerCase()));
  if (found.length <= HOSTS_SHOWN) return found;
  const roles: HostRole[] = ['ejected', 'standby', 'serving'];
  const placeOf = (host: HostSnapshot): HostRole => (hostFinding(host) ? 'ejected' : roleOf(host));
  return roles.flatMap((role) => found.filter((host) => placeOf(host) === role)).slice(0, HOSTS_SHOWN);
}
