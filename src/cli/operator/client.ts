// How a command reaches an admin port, finds the circuit or backlog that was named, and fails.
import type { BacklogsView } from '../../admin/backlog-views.js';
import { isAdminCode } from '../../admin/http/problem.js';
import type { CircuitsView, Overview, Problem } from '../../admin/views.js';
import { failureInWords } from '../../admin/wording.js';
import { isOnThisMachine } from '../../gateway/service/proxy.js';
import { whileAlive } from '../../support/while-alive.js';

/** The exit codes, by which a script can tell failures apart. Mistakes in the arguments exit with 1 too. */
export const EXIT = { refused: 1, unreachable: 2, unconfirmed: 3 } as const;

/** An operator's command did not do all that was asked. The message is its one line on standard error. */
export class Failure extends Error {
  override readonly name = 'Failure';
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.refused) {
    super(message);
    this.exitCode = exitCode;
  }
}

type Query = Record<string, string | number | undefined>;

/** It is longer than the admin port waits for its store, so that its own account of the trouble arrives first. */
const READ_TIMEOUT = 10_000;

const UNTRUSTED = /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)/;
const HUNG_UP = /^(UND_ERR_SOCKET|ECONNRESET)$/;

/** Talks to one admin port. */
export class AdminClient {
  readonly #base: URL;
  readonly #token: string | undefined;

  constructor(address: string, token: string | undefined) {
    this.#base = parseAddress(address.trim());
    this.#token = token?.trim() || undefined;
  }

  /** The answer must have `field`, so that a service that says 200 to anything is not taken for the admin port. */
  get<View extends object>(path: string, field: keyof View, query: Query = {}): Promise<View> {
    return this.#call('GET', path, field, query, AbortSignal.timeout(READ_TIMEOUT));
  }

  /** A change to many entries takes long, so this waits for as long as the port answers other requests. */
  async post<View extends object>(path: string, field: keyof View, query: Query): Promise<View> {
    const waiting = new AbortController();
    const check = () =>
      this.get<Overview>('api/overview', 'headlines').catch(({ message }) => {
        throw new Failure(`the change may or may not have been made: ${message}`, EXIT.unreachable);
      });
    return whileAlive(this.#call<View>('POST', path, field, query, waiting.signal), check).finally(() =>
      waiting.abort(),
    );
  }

  circuits(query: { name?: string; find?: string | undefined } = {}): Promise<CircuitsView> {
    return this.get<CircuitsView>('api/circuits', 'circuits', query);
  }

  backlogs(): Promise<BacklogsView> {
    return this.get<BacklogsView>('api/backlogs', 'backlogs');
  }

  async #call<View extends object>(
    method: 'GET' | 'POST',
    path: string,
    field: keyof View,
    query: Query,
    signal: AbortSignal,
  ): Promise<View> {
    const url = new URL(path, this.#base);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    // Loaded only now, so that `check` and `--help` start without it.
    const { Agent, getGlobalDispatcher, request } = await import('undici');
    const { statusCode, body: content } = await request(url, {
      method,
      // With NODE_USE_ENV_PROXY, the global dispatcher sends even a call to loopback, and its token, to the proxy.
      dispatcher: isOnThisMachine(url) ? new Agent() : getGlobalDispatcher(),
      headers: { authorization: this.#token && `Bearer ${this.#token}` },
      headersTimeout: 0,
      signal,
    }).catch((error) => Promise.reject(this.#unreachable(error)));

    const answer = Object(await content.json().catch(() => undefined));
    if (statusCode === 200 && field in answer) return answer;
    throw this.#refusal(statusCode, answer);
  }

  #unreachable({ name, code, message }: NodeJS.ErrnoException): Failure {
    const why = name === 'TimeoutError' ? 'no answer in time' : failureInWords({ code: code ?? message });
    const advice = adviceFor(code ?? '', this.#base);
    return new Failure(`cannot reach the admin port at ${this.#base.origin} (${why}); ${advice}`, EXIT.unreachable);
  }

  #refusal(status: number, { code, detail }: Partial<Problem>): Failure {
    if (code === 'UNAUTHORIZED') return new Failure(`${detail} Give it in RECLOSER_ADMIN_TOKEN.`);
    // The port for clients has problems of the same shape, with other codes.
    if (detail && isAdminCode(code)) return new Failure(detail);
    const advice = "give a gateway's --admin address and not its --listen, or the URL of a program's admin handler";
    return new Failure(`${this.#base.origin} is not an admin port (it said ${status}); ${advice}`, EXIT.unreachable);
  }
}

/** The way out of a failure to connect. A port that speaks HTTPS hangs up on plain HTTP. */
function adviceFor(code: string, { protocol, host }: URL): string {
  if (UNTRUSTED.test(code)) return "to trust a private authority, give its PEM file's path in NODE_EXTRA_CA_CERTS";
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'give --admin a host name that the certificate has';
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return `if the port has no TLS, give --admin http://${host}`;
  if (protocol === 'http:' && HUNG_UP.test(code)) return `if the port has TLS, give --admin https://${host}`;
  return 'give its address with --admin; a gateway has one if it was started with --admin, and a program if it calls serveAdmin';
}

/** Takes whatever `recloser serve --admin` does, or a URL. */
function parseAddress(address: string): URL {
  const hostAndPort = /^\d+$/.test(address) ? `127.0.0.1:${address}` : address;
  const text = hostAndPort.includes('://') ? hostAndPort : `http://${hostAndPort}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new Failure('--admin is not an address; give one such as 127.0.0.1:9090 or https://gateway.internal:9090');
  }
  if (url.username || url.password) throw new Failure('--admin takes no credentials; set RECLOSER_ADMIN_TOKEN');
  // The slash at the end keeps a reverse proxy's path prefix when a relative URL is resolved.
  url.pathname = url.pathname.replace(/\/?$/, '/');
  return url;
}

const NAMES_OFFERED = 20;

/** The circuit or group that was named, or else the only one. A group's circuit is named `group:key`. */
export async function oneCircuit(admin: AdminClient, given: string | undefined, find?: string): Promise<CircuitsView> {
  const { circuits, groups } = await admin.circuits();
  const isMember = given !== undefined && groups.some((group) => given.startsWith(`${group.name}:`));
  const name = isMember ? given : choose('circuit', [...circuits, ...groups], given).name;
  return admin.circuits({ name, find });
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
