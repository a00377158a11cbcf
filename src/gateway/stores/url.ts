import { homedir } from 'node:os';
import { resolve } from 'node:path';

export const DEFAULT_BACKLOG_STORE = 'sqlite:.recloser/backlog.db';

/** A store's URL, checked. */
export interface StoreUrl<Kind = 'redis' | 'postgres' | 'sqlite'> {
  readonly kind: Kind;
  /** What its driver takes: a URL with its credentials, or a file's absolute path. */
  readonly target: string;
  /** Where it is, in words fit for a log. */
  readonly location: string;
  /** Its passwords, as typed and decoded. */
  readonly secrets: readonly string[];
}

export type BacklogStoreUrl = StoreUrl<'postgres' | 'sqlite'>;

/** A store's URL cannot be used. The message never quotes the URL, which may hold a password. */
export class StoreUrlError extends Error {
  override readonly name = 'StoreUrlError';
}

const REDIS = /^rediss?:\/\//i;
const POSTGRES = /^postgres(ql)?:\/\//i;
const SQLITE = /^sqlite:/i;

const ESCAPES = 'in a user or password, write / ? # @ % as %2F %3F %23 %40 %25';

/** Reads the URL of a store for circuits. `setting` is what an error calls it, such as `--store`. */
export function parseStoreUrl(typed: string, setting: string, folder = '.'): StoreUrl {
  const text = typed.trim();
  if (REDIS.test(text)) return parseRedis(text, setting);
  if (POSTGRES.test(text) || SQLITE.test(text)) return parseBacklogStoreUrl(text, setting, folder);
  throw new StoreUrlError(`${setting} is not a redis://, rediss://, postgres://, postgresql:// or sqlite: URL`);
}

/** Reads the URL of a store for backlogs. A relative path starts from `folder`. */
export function parseBacklogStoreUrl(typed: string, setting: string, folder = '.'): BacklogStoreUrl {
  const text = typed.trim();
  if (POSTGRES.test(text)) return parsePostgres(text, setting);
  if (SQLITE.test(text)) return parseSqlite(text.replace(SQLITE, ''), setting, folder);
  const problem = REDIS.test(text)
    ? 'cannot be Redis, which by default may lose acknowledged writes; give a postgres:// or sqlite: URL'
    : `is not a postgres://, postgresql:// or sqlite: URL; give one such as ${DEFAULT_BACKLOG_STORE}`;
  throw new StoreUrlError(`${setting} ${problem}`);
}

function parseRedis(text: string, setting: string): StoreUrl<'redis'> {
  const { url, ...server } = parseServer(text, setting);
  if (url.hostname === '') throw new StoreUrlError(`${setting} has no host, as in redis://127.0.0.1:6379`);
  if (!/^\/?\d*$/.test(url.pathname)) throw new StoreUrlError(`${setting} has a path that is no database number`);
  return { kind: 'redis', target: url.href, ...server };
}

function parsePostgres(text: string, setting: string): StoreUrl<'postgres'> {
  // PostgreSQL lets a user go without a host, as in postgres://ann@/shop?host=/run/postgresql. `URL` does not.
  const { location, secrets } = parseServer(text.replace(/@\/(?=.*[?&]host=)/, '@localhost/'), setting);
  return { kind: 'postgres', target: text, location, secrets };
}

/** A password with a bare / ? or # in it would be read as a host and a path, and shown as those. */
function parseServer(text: string, setting: string): { url: URL; location: string; secrets: string[] } {
  if (!URL.canParse(text) || !isDecodable(text)) throw new StoreUrlError(`${setting} is not a valid URL; ${ESCAPES}`);
  const url = new URL(text);
  if (text.includes('#') || (url.pathname + url.search).includes('@')) {
    throw new StoreUrlError(`${setting} has a # or an @ out of place; ${ESCAPES}`);
  }
  if ((url.host + url.pathname).includes('=')) {
    throw new StoreUrlError(`${setting} has a parameter before its ?; write them as ?name=value&name=value`);
  }
  const typed = [url.password, ...(url.search.match(/(?<=password=)[^&]+/gi) ?? [])].filter(Boolean);
  const secrets = typed.flatMap((secret) => [secret, secret.replaceAll('+', ' ')]).map(decodeURIComponent);
  return { url, location: `${url.protocol}//${url.host}${url.pathname}`, secrets: [...typed, ...secrets] };
}

function isDecodable(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

function parseSqlite(path: string, setting: string, folder: string): StoreUrl<'sqlite'> {
  if (/^\/*(:memory:)?$/.test(path) || path.includes('://')) {
    throw new StoreUrlError(
      `${setting} needs a file, to outlast the process; give one such as ${DEFAULT_BACKLOG_STORE}`,
    );
  }
  if (/^\/\/[^/]/.test(path)) {
    throw new StoreUrlError(
      `${setting} has two slashes, which could mean either sqlite:relative/path or sqlite:/absolute/path`,
    );
  }
  // A shell leaves a ~ alone in the middle of a word.
  const target = resolve(folder, path.replace(/^~(?=\/)/, homedir));
  return { kind: 'sqlite', target, location: target, secrets: [] };
}
