import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { getProgram } from '../../tools/programs.js';
import { scratchFolder } from '../scratch.js';

const folder = resolve(scratchFolder());

/** A path at which there is no file yet. */
export function newPath(): string {
  return `${folder}/${crypto.randomUUID()}`;
}

export function saved(content: string, path = newPath()): string {
  writeFileSync(path, content);
  return path;
}

/** The file of a self-signed certificate for localhost. Every TLS port has it, and every client trusts it. */
export const CERTIFICATE = newPath();

/** Its key, under the name by which HAProxy finds it. */
export const KEY = `${CERTIFICATE}.key`;

const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
execFileSync(
  getProgram({ command: 'openssl', debian: 'openssl' }),
  [...request.split(' '), '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1', '-keyout', KEY, '-out', CERTIFICATE],
  { stdio: 'pipe' },
);
