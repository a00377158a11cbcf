// Reads a PostgreSQL URL and the PG* variables into libpq's parameters, as psql does.
//
// pg's own parser cannot read all the URLs that psql takes. It takes only one host, makes a space of a + in
// `password=`, and leaves the %40 in a database's name. It ignores the parameters that it does not know, even those
// that ask for security. It reads a certificate's file as it parses, and would block on one that is a pipe.
import type { Environment } from '../../service/proxy.js';

/** What is wrong with a URL, to follow the name of its setting. It quotes no value, since any may hold a password. */
export class ParameterError extends Error {}

interface Rule {
  /** The variable that gives the value if the URL does not. */
  readonly variable?: string;
  /** The words that it may be, or `number` for a whole number. */
  readonly values?: readonly string[] | 'number';
  /** Why psql's other values are refused, or all of them if `values` is empty. */
  readonly reason?: string;
}

const unsupported = (variable: string, reason: string): Rule => ({ variable, values: [], reason });
const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'];

const RULES = {
  host: { variable: 'PGHOST' },
  hostaddr: { variable: 'PGHOSTADDR' },
  port: { variable: 'PGPORT' },
  dbname: { variable: 'PGDATABASE' },
  user: { variable: 'PGUSER' },
  password: { variable: 'PGPASSWORD' },
  options: { variable: 'PGOPTIONS' },
  application_name: { variable: 'PGAPPNAME' },
  fallback_application_name: {},
  connect_timeout: { variable: 'PGCONNECT_TIMEOUT', values: 'number' },
  keepalives: { values: 'number' },
  keepalives_idle: { values: 'number' },
  target_session_attrs: {
    variable: 'PGTARGETSESSIONATTRS',
    values: ['any', 'read-write', 'primary'],
    reason: 'the gateway has to write to its store',
  },
  channel_binding: { variable: 'PGCHANNELBINDING', values: ['disable', 'prefer', 'require'] },
  sslmode: {
    variable: 'PGSSLMODE',
    values: ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'],
  },
  requiressl: { variable: 'PGREQUIRESSL', values: ['0', '1'] },
  sslnegotiation: { variable: 'PGSSLNEGOTIATION', values: ['postgres', 'direct'] },
  sslrootcert: { variable: 'PGSSLROOTCERT' },
  sslcrl: { variable: 'PGSSLCRL' },
  sslcert: { variable: 'PGSSLCERT' },
  sslkey: { variable: 'PGSSLKEY' },
  sslpassword: {},
  ssl_min_protocol_version: { variable: 'PGSSLMINPROTOCOLVERSION', values: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: 'PGSSLMAXPROTOCOLVERSION', values: TLS_VERSIONS },

  // These are pg's, and unknown to psql.
  ssl: { values: ['true', '1', 'false', '0', 'no-verify'] },
  uselibpqcompat: {},
  statement_timeout: { values: 'number' },
  lock_timeout: { values: 'number' },
  idle_in_transaction_session_timeout: { values: 'number' },
  query_timeout: { values: 'number' },

  // These have no effect. The store has deadlines of its own, speaks UTF-8, and uses the one host that takes writes.
  keepalives_interval: {},
  keepalives_count: {},
  tcp_user_timeout: {},
  client_encoding: {},
  load_balance_hosts: {},
  sslcompression: {},
  krbsrvname: {},
  gsslib: {},
  gssdelegation: {},

  // To ignore these would connect to another server than psql does, or with fewer checks.
  gssencmode: { variable: 'PGGSSENCMODE', values: ['disable', 'prefer'], reason: 'the gateway has no GSSAPI' },
  sslsni: { variable: 'PGSSLSNI', values: ['1'], reason: "the gateway always sends the server's name" },
  sslcertmode: { variable: 'PGSSLCERTMODE', values: ['allow'], reason: 'the gateway sends a certificate if asked to' },
  service: unsupported('PGSERVICE', "the gateway reads no service file; put the service's parameters in the URL"),
  sslcrldir: unsupported('PGSSLCRLDIR', 'the gateway reads no folder of revocation lists; give one with sslcrl'),
  requirepeer: unsupported('PGREQUIREPEER', "the gateway cannot learn who owns a socket's other end; remove it"),
  require_auth: unsupported('PGREQUIREAUTH', 'the gateway cannot enforce it; channel_binding=require enforces SCRAM'),
  passfile: { values: [], reason: 'the gateway takes that file only from the variable PGPASSFILE' },
  replication: { values: ['0', 'false', 'off', 'no'], reason: 'the store needs an ordinary connection' },
} satisfies Record<string, Rule>;

type Name = keyof typeof RULES;

/** Checked values. `host`, `hostaddr` and `port` are lists, with commas. */
export type Parameters = { [name in Name]?: string };

export function isParameter(name: string): boolean {
  return Object.hasOwn(RULES, name);
}

const URL_PARTS =
  /^[a-z]+:\/\/(?:(?<user>[^:/?]*)(?::(?<password>[^/?]*))?@)?(?<hosts>[^/?]*)(?<path>[^?]*)\??(?<query>.*)$/is;
const HOST_AND_PORT = /^(?:\[(?<ipv6>[^\]]+)\]|(?<name>[^:[\]]*))(?::(?<port>.*))?$/s;

/** A URL's parts, as typed. */
export function partsOf(url: string): Record<'user' | 'password' | 'hosts' | 'path' | 'query', string> {
  const { user = '', password = '', hosts = '', path = '', query = '' } = URL_PARTS.exec(url)?.groups ?? {};
  return { user, password, hosts, path, query };
}

/** The parameters in a URL. Its query overrides its other parts. */
export function parametersInUrl(url: string): Parameters {
  const { user, password, hosts, path, query } = partsOf(url);
  const typed = { user, password, ...hostsAndPorts(hosts), dbname: path.slice(1), ...parametersInQuery(query) };
  const given = Object.entries(typed).filter(([, value]) => value !== '');
  return Object.fromEntries(
    given.map(([name, value]) => [name, checked(decodeURIComponent(value), RULES[name as Name], `has ${name}`)]),
  );
}

/** The parameters that variables give, of those that `inUrl` lacks. */
export function parametersInEnvironment(env: Environment, inUrl: Parameters): Parameters {
  const parameters: Parameters = {};
  for (const [name, rule] of Object.entries(RULES) as [Name, Rule][]) {
    const value = rule.variable && env[rule.variable];
    if (value && !(name in inUrl)) parameters[name] = checked(value, rule, `is used with ${rule.variable}`);
  }
  return parameters;
}

function hostsAndPorts(list: string): { host: string; port: string } {
  const entries = list.split(',').map((entry) => {
    const groups = HOST_AND_PORT.exec(entry)?.groups;
    if (!groups) throw new ParameterError('has a host with a [ or ] out of place; write an IPv6 address as [::1]:5432');
    return groups;
  });
  return {
    host: entries.map(({ ipv6, name }) => ipv6 ?? name).join(),
    port: entries.map(({ port = '' }) => port).join(),
  };
}

function parametersInQuery(query: string): Parameters {
  const parameters: Parameters = {};
  for (const pair of query.split('&').filter(Boolean)) {
    const [name = '', ...value] = pair.split('=');
    if (!isParameter(name) || value.length === 0) {
      // What follows a password may be the rest of it, after a bare &.
      const mayShow = /^\w{1,40}$/.test(name) && !('password' in parameters || 'sslpassword' in parameters);
      const problem = value.length === 0 ? 'a parameter with no =' : 'a parameter that psql does not know';
      throw new ParameterError(`has ${problem}${mayShow ? `, ${name}` : ''}; correct it or remove it`);
    }
    parameters[name as Name] = value.join('=');
  }
  // To psql a + is a +. But URL builders write a space as one, and `options` is where spaces are.
  if (parameters.options) parameters.options = parameters.options.replaceAll('+', ' ');
  return parameters;
}

function checked(value: string, { values, reason }: Rule, subject: string): string {
  if (value.includes('\0')) throw new ParameterError(`${subject} with a %00 in it; remove that`);
  if (values === undefined || (values === 'number' ? /^-?\d{1,9}$/.test(value) : values.includes(value))) return value;
  if (values.length === 0) throw new ParameterError(`${subject}, but ${reason}`);
  const wanted = values === 'number' ? 'a whole number' : `one of ${values.join(', ')}`;
  throw new ParameterError(`${subject} with a value that cannot be used${reason ? `: ${reason}` : ''}; give ${wanted}`);
}
