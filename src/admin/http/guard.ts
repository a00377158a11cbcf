import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { AdminProblem } from './problem.js';
import { schemeOf } from './server.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** The admin port has no token that it could be guarded with. The message never quotes the token. */
export class AdminTokenError extends Error {
  override readonly name = 'AdminTokenError';
}

export interface Tokens {
  /** Allows everything. */
  readonly token?: string | undefined;
  /** Allows the endpoints that are for readers. */
  readonly readToken?: string | undefined;
}

export type Access = 'full' | 'read';

/** Gives what a request may do, or throws the `AdminProblem` that refuses it. A public endpoint needs no token. */
export type Guard = (request: IncomingMessage, isPublic: boolean) => Access;

/** A token from a file or a secret store often ends in a newline, and an unset variable may arrive empty. */
export function parseToken(given: string | undefined, name = 'the admin token'): string | undefined {
  const token = given?.trim() || undefined;
  if (token === undefined || /^[ -~]+$/.test(token)) return token;
  throw new AdminTokenError(`${name} has characters that a header cannot carry; use printable ASCII`);
}

/** Guards a port of its own. `host` is what the operator gave, and `address` what that resolves to. */
export function portGuard(host: string, address: string, tokens: Tokens): Guard {
  if (parseToken(tokens.token) !== undefined || tokens.readToken?.trim()) return tokenGuard(tokens);
  if (!isLoopback(address)) {
    throw new AdminTokenError(
      `the admin port on ${host} could be reached from other machines; set RECLOSER_ADMIN_TOKEN, or use 127.0.0.1`,
    );
  }
  return (request, isPublic) => {
    checkHost(request, host.toLowerCase());
    checkOrigin(request, isPublic);
    return 'full';
  };
}

/** A browser never sends a bearer token by itself, so another site's page gains nothing, and any proxy may be in front. */
export function tokenGuard(tokens: Tokens): Guard {
  const [token, readToken] = [parseToken(tokens.token), parseToken(tokens.readToken, 'readToken')];
  if (token === undefined) {
    throw new AdminTokenError('readToken needs a token beside it; give one, or set RECLOSER_ADMIN_TOKEN');
  }
  if (token === readToken)
    throw new AdminTokenError('readToken is the same as the admin token; give it one of its own');
  const [full, read] = [digest(token), readToken && digest(readToken)];
  return ({ headers }, isPublic) => {
    const [, given] = /^bearer +(.+)$/i.exec(headers.authorization ?? '') ?? [];
    const sent = digest(given ?? '');
    if (timingSafeEqual(sent, full)) return 'full';
    if (isPublic || (read && timingSafeEqual(sent, read))) return 'read';
    const detail = given === undefined ? 'The admin port needs its token.' : 'The token is wrong.';
    throw new AdminProblem('UNAUTHORIZED', detail, { 'www-authenticate': 'Bearer realm="recloser"' });
  };
}

/** A web page can point its own name at 127.0.0.1. Any port will do, so that an SSH tunnel works. */
function checkHost({ headers }: IncomingMessage, ownName: string): void {
  const [, ipv6, other] = /^(?:\[(.+)\]|([^:]+))(?::\d+)?$/.exec(headers.host ?? '') ?? [];
  const name = (ipv6 ?? other ?? '').toLowerCase();
  if (name === 'localhost' || name === ownName || isLoopback(name)) return;
  throw new AdminProblem(
    'FOREIGN_HOST',
    'Without a token, the admin port answers only to localhost or a loopback address.',
  );
}

/** Any page in the operator's browser can send to loopback. A link to the dashboard, as in an alert, is let through. */
function checkOrigin(request: IncomingMessage, isPublic: boolean): void {
  const { origin, host, 'sec-fetch-site': site = 'none' } = request.headers;
  const isOtherOrigin = origin !== undefined && origin !== `${schemeOf(request)}://${host}`;
  const isOtherSite = site !== 'none' && site !== 'same-origin';
  if (isOtherOrigin || (isOtherSite && !isPublic)) {
    throw new AdminProblem('FOREIGN_ORIGIN', 'Without a token, the admin port does not serve pages of other origins.');
  }
}

function isLoopback(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4');
}

/** Digests are of one length, so a comparison gives away nothing of the token's. */
function digest(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
