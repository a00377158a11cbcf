import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, checkServerIdentity, type SecureVersion } from 'node:tls';
import { fileProblem, readRegularFile } from '../../files.js';
import type { Parameters } from './parameters.js';
import type { PostgresSettings, Server } from './settings.js';

/** Where psql looks for a file that no parameter names, within `~/.postgresql`. */
const DEFAULT_FILES = {
  sslrootcert: 'root.crt',
  sslcrl: 'root.crl',
  sslcert: 'postgresql.crt',
  sslkey: 'postgresql.key',
} as const;

/**
 * The options for one TLS connection. The files are read each time, so a renewed certificate needs no restart.
 *
 *   sslMode                   with a root certificate    without one
 *   allow, prefer, require    checks the authority       checks nothing
 *   verify-ca                 checks the authority       as verify-full
 *   verify-full               and the host's name too    checks both, against Node's authorities
 */
export function tlsOptions({ sslMode, parameters }: PostgresSettings, { host }: Server): ConnectionOptions {
  const usesRoot = sslMode !== 'no-verify' && parameters.sslrootcert !== 'system';
  const ca = usesRoot ? read('sslrootcert', parameters) : undefined;
  // Anyone can get a certificate from a public authority, so there it is the name that counts.
  const checksName = sslMode === 'verify-full' || (sslMode === 'verify-ca' && ca === undefined);
  const cert = read('sslcert', parameters);
  return {
    ca,
    crl: read('sslcrl', parameters),
    cert,
    key: cert && read('sslkey', parameters),
    passphrase: parameters.sslpassword,
    minVersion: parameters.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
    servername: isIP(host) ? undefined : host,
    rejectUnauthorized: checksName || ca !== undefined,
    checkServerIdentity: (_, certificate) => (checksName ? checkServerIdentity(host, certificate) : undefined),
  };
}

function read(name: keyof typeof DEFAULT_FILES, parameters: Parameters): Buffer | undefined {
  const file = parameters[name] ?? defaultFile(DEFAULT_FILES[name]);
  if (file === undefined) return undefined;
  try {
    return readRegularFile(file);
  } catch (error) {
    throw new Error(`the ${name} file ${file} cannot be read: ${fileProblem(error)}`);
  }
}

function defaultFile(name: string): string | undefined {
  try {
    const { APPDATA } = process.env;
    const file = APPDATA ? join(APPDATA, 'postgresql', name) : join(homedir(), '.postgresql', name);
    return existsSync(file) ? file : undefined;
  } catch {
    // A container's user may have no home.
    return undefined;
  }
}
