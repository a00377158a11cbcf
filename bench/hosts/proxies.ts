// Each proxy twice: with nothing but its list of hosts, and with the checks, retries and balancing that its manual offers.
// The second form has the same timeout of 2 s in all three, and none of them repeats a POST that may have arrived.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { getProgram } from '../../tools/programs.js';
import { scratchFolder } from '../scratch.js';

/** Addresses, each as `host:port`. */
export interface Layout {
  readonly listen: string;
  readonly hosts: readonly string[];
  readonly standby: readonly string[];
}

export type Command = readonly [program: string, ...args: string[]];

const folder = resolve(scratchFolder());

function saved(config: string): string {
  const file = `${folder}/${crypto.randomUUID()}`;
  writeFileSync(file, `${config}\n`);
  return file;
}

function recloser({ listen, hosts, standby }: Layout, options: object = {}): Command {
  const urls = (addresses: readonly string[]) => addresses.map((address) => `http://${address}`);
  const orders = { url: urls(hosts), ...(standby.length > 0 && { standby: urls(standby) }), ...options };
  const config = { listen, services: { orders }, routes: [{ path: '/', service: 'orders' }] };
  return [process.execPath, 'dist/cli/main.js', 'serve', saved(JSON.stringify(config))];
}

/** The timeouts are those of the file that Debian ships. */
function haproxy({ listen, hosts, standby }: Layout, directives: readonly string[] = []): Command {
  const config = [
    ...['global', 'maxconn 8000', 'defaults', 'mode http'],
    ...['timeout connect 5s', 'timeout client 50s', 'timeout server 50s'],
    ...['listen orders', `bind ${listen}`, ...directives],
    ...hosts.map((address, index) => `server host${index} ${address}`),
    ...standby.map((address, index) => `server standby${index} ${address} backup`),
  ];
  return [getProgram({ command: 'haproxy', debian: 'haproxy' }), '-db', '-f', saved(config.join('\n'))];
}

/** Caddy has no standby hosts as such. Its way is to list them last, and always take the first host that is up. */
function caddy({ listen, hosts, standby }: Layout, directives: readonly string[] = []): Command {
  const [address, port] = listen.split(':');
  const config = [
    ...['{', 'admin off', 'auto_https off', '}', `http://:${port} {`, `bind ${address}`],
    `reverse_proxy ${[...hosts, ...standby].join(' ')} {`,
    ...(standby.length > 0
      ? ['lb_policy first', ...directives.filter((line) => !line.startsWith('lb_policy'))]
      : directives),
    ...['}', '}'],
  ];
  const program = getProgram({ command: 'caddy', debian: 'caddy' });
  const home = [`XDG_CONFIG_HOME=${folder}`, `XDG_DATA_HOME=${folder}`];
  return ['env', ...home, program, 'run', '--adapter', 'caddyfile', '--config', saved(config.join('\n'))];
}

export const PROXIES: Record<string, (layout: Layout) => Command> = {
  Recloser: recloser,
  'Recloser, set up': (layout) =>
    recloser(layout, { timeout: '2s', retry: { attempts: 3 }, healthCheck: { path: '/health' } }),
  HAProxy: haproxy,
  'HAProxy, set up': (layout) =>
    haproxy(layout, [
      'balance leastconn',
      'timeout server 2s',
      'option httpchk GET /health',
      'option redispatch 1',
      'retry-on all-retryable-errors',
      'http-request disable-l7-retry if METH_POST',
      'default-server check observe layer7 error-limit 10 on-error mark-down slowstart 10s',
    ]),
  Caddy: caddy,
  'Caddy, set up': (layout) =>
    caddy(layout, [
      'lb_policy least_conn',
      'lb_try_duration 5s',
      'health_uri /health',
      'health_interval 2s',
      'health_timeout 2s',
      'fail_duration 10s',
      'max_fails 3',
      // Without this, Caddy 2.6 loses the body of a POST that it takes to a second host, and blames that host.
      'buffer_requests',
      'unhealthy_status 5xx',
      ...['transport http {', 'response_header_timeout 2s', '}'],
    ]),
};
