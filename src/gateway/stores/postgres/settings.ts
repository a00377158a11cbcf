// Decides what libpq's parameters mean for the gateway: which servers to try, for how long, and with what security.
import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import type { Environment } from '../../service/proxy.js';
import { ParameterError, type Parameters, parametersInEnvironment, parametersInUrl } from './parameters.js';

/** What each of these means in psql, and pg's `no-verify`. */
export type SslMode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full' | 'no-verify';

export interface Server {
  /** A name, an IP address, or the folder of a socket. */
  readonly host: string;
  /** The IP address to use, in place of looking up `host`. */
  readonly address: string | undefined;
  readonly port: number;
}

export interface PostgresSettings {
  readonly servers: readonly Server[];
  readonly sslMode: SslMode;
  /** Whether to pass over a server that takes no writes. */
  readonly checksWritable: boolean;
  /** For each server, in milliseconds. */
  readonly connectTimeout: number;
  readonly parameters: Parameters;
}

/** A request to the store has 5 s. With several servers, it must outlast two that do not answer. */
const LONGEST_CONNECT = { oneServer: 5_000, several: 2_000 };

const DEFAULT_PORT = 5432;
const SOCKET_FOLDER = process.platform === 'darwin' ? '/tmp' : '/var/run/postgresql';

const MODE_OF_SSL: Record<string, SslMode> = {
  true: 'verify-full',
  1: 'verify-full',
  false: 'disable',
  0: 'disable',
  'no-verify': 'no-verify',
};

/** Throws a `ParameterError` if the URL cannot be used. It opens no file or connection. */
export function postgresSettings(url: string, env: Environment): PostgresSettings {
  const inUrl = parametersInUrl(url);
  const parameters = { ...parametersInEnvironment(env, inUrl), ...inUrl };
  const servers = serversOf(parameters);
  const hasSeveral = servers.length > 1;
  const longest = hasSeveral ? LONGEST_CONNECT.several : LONGEST_CONNECT.oneServer;
  const asked = Number(parameters.connect_timeout) * 1_000;
  return {
    servers,
    sslMode: sslModeOf(inUrl, parameters),
    // A standby is of no use to a store, so `any` does not settle for one while another server may be the primary.
    checksWritable: hasSeveral || (parameters.target_session_attrs ?? 'any') !== 'any',
    connectTimeout: asked > 0 ? Math.min(asked, longest) : longest,
    parameters,
  };
}

function serversOf({ host, hostaddr, port = '' }: Parameters): Server[] {
  const addresses = hostaddr?.split(',');
  const hosts = host?.split(',') ?? addresses ?? [''];
  const ports = port.split(',').map(portOf);
  if (ports.length !== 1 && ports.length !== hosts.length) {
    throw new ParameterError(`has ${ports.length} ports for ${hosts.length} hosts; give one port, or one for each`);
  }
  if (addresses && (addresses.length !== hosts.length || addresses.some((each) => each !== '' && !isIP(each)))) {
    throw new ParameterError('has a hostaddr that is not one IP address for each host');
  }
  return hosts.flatMap((name, index) => {
    if (name.startsWith('@')) throw new ParameterError("has an abstract socket; give a socket's folder, or a host");
    const address = addresses?.[index] || undefined;
    const port = (ports[index] ?? ports[0]) as number;
    const host = name || address;
    return (host ? [host] : defaultHosts(port)).map((host) => ({ host, address, port }));
  });
}

function portOf(text: string): number {
  const port = text === '' ? DEFAULT_PORT : Number(text);
  if (/^\d*$/.test(text) && port >= 1 && port <= 65_535) return port;
  throw new ParameterError('has a port that is no number from 1 to 65535; write it as user:password@host:5432');
}

/** Without a host, psql uses the local socket and pg uses `localhost`. A URL that was written for either one works. */
function defaultHosts(port: number): string[] {
  return existsSync(`${SOCKET_FOLDER}/.s.PGSQL.${port}`) ? [SOCKET_FOLDER, 'localhost'] : ['localhost'];
}

function sslModeOf(inUrl: Parameters, all: Parameters): SslMode {
  const isSystem = all.sslrootcert === 'system';
  const isDirect = all.sslnegotiation === 'direct';
  const byDefault = isSystem || isDirect || all.requiressl === '1' ? 'verify-full' : 'prefer';
  const named = (inUrl.sslmode ?? modeImpliedBy(inUrl) ?? all.sslmode) as SslMode | undefined;
  // pg takes these two for verify-full, and one URL must not be less safe in the gateway than in the library.
  const isRaised = (named === 'prefer' || named === 'require') && !(inUrl.sslmode && inUrl.uselibpqcompat === 'true');
  const mode = isRaised ? 'verify-full' : (named ?? byDefault);
  if (isSystem && mode !== 'verify-full') {
    throw new ParameterError('has sslrootcert=system, which needs sslmode=verify-full: anyone can get a certificate');
  }
  if (isDirect && ['disable', 'allow', 'prefer'].includes(mode)) {
    throw new ParameterError('has sslnegotiation=direct, which needs sslmode=require or stronger');
  }
  return mode;
}

/** As in pg, a URL that asks for TLS without naming a mode gets the strictest. psql would check less. */
function modeImpliedBy({ ssl, requiressl, sslrootcert, sslcert, sslkey }: Parameters): SslMode | undefined {
  if (sslrootcert ?? sslcert ?? sslkey) return 'verify-full';
  if (ssl !== undefined) return MODE_OF_SSL[ssl];
  return requiressl === '1' ? 'verify-full' : undefined;
}
