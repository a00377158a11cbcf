import type { Hosts, HostsOptions } from '../circuit/host-link.js';
import { list, OptionError, object, optional, text } from '../support/readers.js';
import { BaseUrls } from './base-urls.js';
import { fetchTarget } from './fetch-target.js';
import { Pool } from './pool.js';
import { AttemptRoute } from './route.js';

const MOST_HOSTS = 1_000;

const readList = list(text(2_048), 'a list of hosts, such as ["http://10.0.0.1:4000"]');
const readOptions = object({ standby: optional(readList) });

/**
 * Creates the hosts of one service, for the option `hosts` of its circuit. A host is any text that an action can use,
 * such as a URL. Throws an `OptionError` for a bad or empty list.
 */
export function createHosts(hosts: readonly string[], options?: HostsOptions): Hosts {
  const pool = new Pool();
  const bases = new BaseUrls();
  update(pool, bases, hosts, options);
  return {
    update: (hosts, options) => update(pool, bases, hosts, options),
    forFetch(name) {
      bases.enable();
      return (url, request, usesBody) => fetchTarget(bases, bases.pathOf(url, name), request, usesBody);
    },
    route: (circuit, attempt) => new AttemptRoute(pool, circuit, attempt),
    forOneCall(action) {
      const used: unknown[] = [];
      return (context) => {
        context.shareHosts(used);
        return action(context);
      };
    },
    setChecks: (checks) => pool.setChecks(checks),
    snapshot: (now) => pool.snapshot(now),
  };
}

/** A host that is named twice counts once, and one that is in both lists is no standby. */
function update(pool: Pool, bases: BaseUrls, hosts: unknown, options: unknown = {}): void {
  const main = new Set(readList(hosts, 'hosts'));
  const standby = new Set((readOptions(options, '').standby ?? pool.standbyNames).filter((host) => !main.has(host)));
  if (main.size === 0) throw new OptionError('hosts', 'is empty; give at least one host');
  const size = main.size + standby.size;
  if (size > MOST_HOSTS)
    throw new OptionError('hosts', `has ${size} hosts with its standby; give at most ${MOST_HOSTS}`);
  bases.update([...main, ...standby]);
  pool.update([...main], [...standby]);
}
