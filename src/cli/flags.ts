import { InvalidArgumentError } from 'commander';
import { readBodySize, readDuration, readListenAddress, ValueError } from '../gateway/config/values.js';
import { PATH_PREFIX } from '../gateway/router.js';

/** Turns a reader of the config file's values into one of a flag's. */
function forFlag<T>(read: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return read(text);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      throw new InvalidArgumentError(`${error.message.replace(/^give/, 'Give')}.`);
    }
  };
}

/** Reads a duration such as `500ms` or `2s`, as milliseconds. */
export const parseDuration = forFlag(readDuration);

/** Reads a limit for bodies such as `512KiB` or `10MB`, as bytes. */
export const parseBodySize = forFlag(readBodySize);

/** Reads `host:port`, `[IPv6]:port`, or a port alone. */
export const parseListenAddress = forFlag(readListenAddress);

/** Reads a list of HTTP statuses such as `502,503,504`, and adds it to those of an earlier use of the flag. */
export function parseStatuses(text: string, earlier: number[] = []): number[] {
  const statuses = text.trim().split(/\s*,\s*|\s+/);
  if (statuses.every((status) => /^[2-5]\d\d$/.test(status))) return [...earlier, ...statuses.map(Number)];
  throw new InvalidArgumentError('Give statuses from 200 to 599 with commas between them, such as 502,503,504.');
}

/** Reads a path such as `/events`, and adds it to the earlier ones. */
export function parsePaths(text: string, earlier: string[] | boolean = []): string[] {
  // A comma is refused, since whoever types `/a,/b` means two paths.
  if (!PATH_PREFIX.test(text) || text.includes(',')) {
    throw new InvalidArgumentError(
      'Give prefixes with spaces between them, such as /events /orders, with no wildcard or query.',
    );
  }
  return [...(Array.isArray(earlier) ? earlier : []), text];
}

/** The flag that commander stores under `key`: `--backlog-store` for `backlogStore`. */
export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}
