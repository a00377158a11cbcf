import type { IncomingMessage, ServerResponse } from 'node:http';
import { Backlog, type StoreOnlyBacklog } from '../backlog/backlog.js';
import type { Circuit, CircuitGroup } from '../index.js';
import { callback, isObject, OptionError, object, optional, type Reader, reader, refuse } from '../support/readers.js';
import { refuseInWorkerd } from '../support/runtime.js';
import { readSources } from '../telemetry/sources.js';
import { Admin, type AdminSettings, type Shown } from './admin.js';
import { libraryRedaction, type ShowPayload } from './backlogs/redaction.js';
import type { AdminLog } from './http/endpoint.js';
import { parseToken, tokenGuard } from './http/guard.js';
import { type ListenAddress, parseAddress } from './http/listen-address.js';
import { openAdminPort } from './port.js';

export type { AdminLog, ShowPayload };

/** The options of `adminHandler`. */
export interface AdminOptions {
  /** What clients must send as `Authorization: Bearer`. By default `RECLOSER_ADMIN_TOKEN`. */
  token?: string | undefined;
  /** A second token, for a scraper. It reads the metrics, the circuits and the counts, but no entry, and changes nothing. */
  readToken?: string | undefined;
  /** Without it, nothing of a payload is shown but its size. */
  showPayload?: ShowPayload | undefined;
  /** By default only errors are logged, to the console. */
  log?: AdminLog | undefined;
}

/** The options of `serveAdmin`. */
export interface ServeAdminOptions extends AdminOptions {
  /** `host:port`, or a port on 127.0.0.1. Default 9090. Any but a loopback address needs a token. */
  listen?: string | number | undefined;
}

/** A running admin port. */
export interface AdminServer {
  /** Where the dashboard is. Give it to the shell commands as `--admin`. */
  readonly url: string;
  /** Closes the port and its connections. The circuits and backlogs go on. */
  close(): Promise<void>;
}

/** A request listener for node:http, a middleware for Express, and a route's handler for Fastify. */
export interface AdminHandler {
  (request: IncomingMessage, response: ServerResponse): void;
  (request: { raw: IncomingMessage; body?: unknown }, reply: { raw: ServerResponse; hijack(): unknown }): void;
  /** Stops watching the circuits and backlogs. A process can exit without it. */
  close(): void;
}

const ERRORS_ONLY: AdminLog = { info() {}, warn() {}, error: (fields, message) => console.error(message, fields) };

const readListen: Reader<ListenAddress> = (value = 9090, path = '') =>
  parseAddress(String(value)) ?? refuse(value, path, 'a host and a port, such as "127.0.0.1:9090"');

/** Unlike other readers, it never quotes the value. */
const readSecret: Reader<string | undefined> = (value, path = '') => {
  if (value === undefined || typeof value === 'string') return value;
  throw new OptionError(path, 'is not text; give a long random string');
};

const handlerFields = {
  token: (value: unknown = process.env.RECLOSER_ADMIN_TOKEN, path = '') => parseToken(readSecret(value, path)),
  readToken: readSecret,
  showPayload: optional(callback<ShowPayload>()),
  log: optional(
    reader<AdminLog>(
      'a logger with info, warn and error, such as console',
      (value) => isObject(value) && Object.keys(ERRORS_ONLY).every((level) => typeof value[level] === 'function'),
    ),
  ),
};
const readHandlerOptions = object(handlerFields);
const readServeOptions = object({ ...handlerFields, listen: readListen });

/** Opens a port with the dashboard, the metrics and the API that the shell commands use. */
export async function serveAdmin(
  sources: AdminSource | readonly AdminSource[],
  options: ServeAdminOptions = {},
): Promise<AdminServer> {
  const { listen, token, readToken, ...rest } = readServeOptions(options, '');
  const { url, close } = await openAdminPort({ ...settingsOf(sources, rest), listen, token, readToken });
  return { url, close };
}

/** The same as `serveAdmin`, inside your own server, at whatever path you give it. It always needs a token. */
export function adminHandler(sources: AdminSource | readonly AdminSource[], options: AdminOptions = {}): AdminHandler {
  const { token, readToken, ...rest } = readHandlerOptions(options, '');
  if (token === undefined) {
    throw new OptionError('token', 'is missing, so anyone could drop entries; give one, or set RECLOSER_ADMIN_TOKEN');
  }
  const admin = new Admin(settingsOf(sources, rest), tokenGuard({ token, readToken }));
  const { paths } = admin;
  const answer = (request: IncomingMessage, response: ServerResponse): void =>
    void admin.answer(request, response, (path) => ownPath(path, paths, request));

  const handler = (request: unknown, response: unknown): void => {
    if (!isObject(response) || typeof response.hijack !== 'function') {
      answer(request as IncomingMessage, response as ServerResponse);
      return;
    }
    const { raw, body } = request as { raw: IncomingMessage; body: unknown };
    response.hijack();
    answer(Object.assign(raw, { body }), response.raw as ServerResponse);
  };
  return Object.assign(handler, { close: () => admin.stop() });
}

function settingsOf(sources: AdminSource | readonly AdminSource[], options: AdminOptions): AdminSettings {
  refuseInWorkerd('The admin API');
  const { showPayload, log = ERRORS_ONLY } = options;
  return { ...shownOf(sources), redaction: libraryRedaction(showPayload), isReady: () => true, log };
}

/**
 * Express takes the prefix off a request's path, while node:http and Fastify leave it on. So a request is known by the
 * end of its path: `/ops/recloser/api/circuits` is `/api/circuits`. The prefix alone, `/ops/recloser`, is the dashboard.
 */
function ownPath(path: string, paths: readonly string[], { headers }: IncomingMessage): string {
  const isMistypedApi = path.includes('/api/') && !headers.accept?.includes('text/html');
  return paths.find((own) => path.endsWith(own)) ?? (isMistypedApi ? path : '/');
}

/** What the admin port can show. A backlog brings its circuit or group along. */
// biome-ignore lint/suspicious/noExplicitAny: a backlog both takes and gives its payloads, so no other type fits all
export type AdminSource = Circuit | CircuitGroup | StoreOnlyBacklog<any>;

/** Throws an `OptionError` for anything else, and for two sources that an operator could not tell apart. */
function shownOf(given: AdminSource | readonly AdminSource[]): Shown {
  const sources = readSources(given) as AdminSource[];
  const backlogs = distinct(
    'backlogs',
    sources.filter((source) => source instanceof Backlog),
  );
  const circuits = distinct(
    'circuits',
    sources.flatMap((source) =>
      source instanceof Backlog ? (source.circuit ?? []) : (source as Circuit | CircuitGroup),
    ),
  );
  return {
    services: circuits.map((circuit) => ({ circuit })),
    backlogs: backlogs.map((entries) => ({ entries, circuit: entries.circuit })),
  };
}

function distinct<Source extends AdminSource>(kind: string, sources: readonly Source[]): Source[] {
  const byName = new Map<string, Source>();
  for (const source of sources) {
    if ((byName.get(source.name) ?? source) !== source) {
      throw new OptionError('the sources', `have two ${kind} named ${JSON.stringify(source.name)}; rename one`);
    }
    byName.set(source.name, source);
  }
  return [...byName.values()];
}
