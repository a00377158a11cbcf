import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { isParameter, ParameterError, partsOf } from './postgres/parameters.js';
import { postgresSettings } from './postgres/settings.js';
import { redact } from './redact.js';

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
const KEYWORDS = /^\w+\s*=/;
const SQLITE = /^sqlite:/i;

const ESCAPES = 'in a user or password, write / ? # @ % as %2F %3F %23 %40 %25';

/** Reads the URL of a store for circuits. `setting` is what an error calls it, such as `--store`. */
export function parseStoreUrl(typed: string, setting: string, folder = '.'): StoreUrl {
  const text = typed.trim();
  if (REDIS.test(text)) return parseRedis(text, setting);
  if ([POSTGRES, KEYWORDS, SQLITE].some((form) => form.test(text))) return parseBacklogStoreUrl(text, setting, folder);
  throw new StoreUrlError(`${setting} is not a redis://, rediss://, postgres://, postgresql:// or sqlite: URL`);
}

/** Reads the URL of a store for backlogs. A relative path starts from `folder`. */
export function parseBacklogStoreUrl(typed: string, setting: string, folder = '.'): BacklogStoreUrl {
  const text = typed.trim();
  if (POSTGRES.test(text)) return parsePostgres(text, setting);
  if (SQLITE.test(text)) return parseSqlite(text.replace(SQLITE, ''), setting, folder);
  if (KEYWORDS.test(text)) {
    throw new StoreUrlError(`${setting} is in psql's keyword=value form; write it as postgres://?host=db&dbname=shop`);
  }
  const problem = REDIS.test(text)
    ? 'cannot be Redis, which by default may lose acknowledged writes; give a postgres:// or sqlite: URL'
    : `is not a postgres://, postgresql:// or sqlite: URL; give one such as ${DEFAULT_BACKLOG_STORE}`;
  throw new StoreUrlError(`${setting} ${problem}`);
}

function parseRedis(text: string, setting: string): StoreUrl<'redis'> {
  if (!URL.canParse(text)) throw new StoreUrlError(`${setting} is not a valid URL; ${ESCAPES}`);
  const { protocol, password, host, hostname, pathname, search, href } = new URL(text);
  checkEscapes(text, setting, { hosts: host, path: pathname, query: search.slice(1) }, (name) =>
    /^(username|password)$/.test(name),
  );
  if (hostname === '') throw new StoreUrlError(`${setting} has no host, as in redis://127.0.0.1:6379`);
  if (!/^\/?\d*$/.test(pathname)) throw new StoreUrlError(`${setting} has a path that is no database number`);
  return {
    kind: 'redis',
    target: href,
    location: `${protocol}//${host}${pathname}`,
    secrets: secretsOf(password, search),
  };
}

/** `URL` cannot read all of these: they may have several hosts, or a user and no host. */
function parsePostgres(text: string, setting: string): StoreUrl<'postgres'> {
  const { password, hosts, path, query } = partsOf(text);
  checkEscapes(text, setting, { hosts, path, query }, isParameter);
  const secrets = secretsOf(password, query);
  try {
    const { host = '', hostaddr, port } = postgresSettings(text, process.env).parameters;
    const place = hosts || redact((host || hostaddr || '') + (port ? `:${port}` : ''), secrets);
    const scheme = text.slice(0, text.indexOf(':')).toLowerCase();
    return { kind: 'postgres', target: text, location: `${scheme}://${place}${path}`, secrets };
  } catch (error) {
    throw error instanceof ParameterError ? new StoreUrlError(`${setting} ${error.message}`) : error;
  }
}

/**
 * A password with a bare / ? or # in it would be read as a host and a path, and shown as those. The sign of that is an @
 * after the host, other than in the value of a parameter that `isKnown`, as in `?user=ann@example.com`.
 */
function checkEscapes(
  text: string,
  setting: string,
  parts: Record<'hosts' | 'path' | 'query', string>,
  isKnown: (parameter: string) => boolean,
): void {
  const { hosts, path, query } = parts;
  const unknown = query.split('&').filter((pair) => !isKnown(pair.split('=', 1)[0] as string));
  if (!isDecodable(text)) throw new StoreUrlError(`${setting} is not a valid URL; ${ESCAPES}`);
  if (text.includes('#') || [hosts, path, ...unknown].some((part) => part.includes('@'))) {
    throw new StoreUrlError(`${setting} has a # or an @ out of place; ${ESCAPES}`);
  }
  if ((hosts + path).includes('=')) {
    throw new StoreUrlError(`${setting} has a parameter before its ?; write them as ?name=value&name=value`);
  }
}

function secretsOf(password: string, query: string): string[] {
  const typed = [password, ...(query.match(/(?<=password=)[^&]+/gi) ?? [])].filter(Boolean);
  return [...typed, ...typed.flatMap((secret) => [secret, secret.replaceAll('+', ' ')]).map(decodeURIComponent)];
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
