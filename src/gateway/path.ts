import { posix } from 'node:path';

const SCHEME_AND_HOST = /^https?:\/\/[^/?#]*/i;

// Servers differ on what they decode before they resolve a path, so these take the widest reading.
const TWO_DOTS = /(?:\.|%2e){2}/i;
const HIDDEN_SLASH = /\\|%2f|%5c/i;
const PARENT = /^(?:\.|%2e){2}(?:$|[;#]|%(?:00|20|3b))/i;
const PLAIN_NAME = /^[\w~-]/;

// Control characters stay escaped, since a backlog's key may hold no NUL.
const ESCAPE = /%([2-9a-f][\da-f])/gi;
const EMPTY_OR_DOT_SEGMENT = /\/\/|(?:^|\/)\./;

/**
 * The path and query of a request's target, as typed, or `undefined` if it has no path.
 * The host of an absolute URL is dropped: a client does not choose where its request goes.
 */
export function pathOf(target: string): string | undefined {
  if (target.startsWith('/')) return target;
  if (!SCHEME_AND_HOST.test(target)) return undefined;
  const rest = target.replace(SCHEME_AND_HOST, '');
  return rest.startsWith('/') ? rest : `/${rest}`;
}

/** Joins a service's base path to a path and query. Either path may be empty. */
export function underBase(basePath: string, pathAndQuery: string): string {
  return basePath === '' && !pathAndQuery.startsWith('/') ? `/${pathAndQuery}` : basePath + pathAndQuery;
}

/** Whether a server could resolve this path to somewhere above the place where it starts. */
export function climbsOut(pathAndQuery: string): boolean {
  if (!TWO_DOTS.test(pathAndQuery)) return false;
  const [path = ''] = pathAndQuery.split('?', 1);
  let depth = 0;
  for (const segment of path.split('/')) {
    const climbs = segment.split(HIDDEN_SLASH).filter((part) => PARENT.test(part)).length;
    if (climbs > 0) depth -= climbs;
    // A segment adds depth only if it does so on every server. Some servers drop '', '.' and ';x'.
    else if (PLAIN_NAME.test(segment)) depth += 1;
    if (depth < 0) return true;
  }
  return false;
}

/**
 * The resource that a write to this path and query changes. Two URLs give the same one if any server might treat them
 * as the same, as with `/users/ann%40shop?force` and `/Users/ann@shop/`.
 * If two different resources are merged by mistake, that costs only an eviction or a wait.
 */
export function resourceOf(url: string): string {
  const query = url.indexOf('?');
  const typed = query < 0 ? url : url.slice(0, query);
  const decoded = typed.includes('%') ? typed.replace(ESCAPE, characterOf) : typed;
  const path = `${decoded.toLowerCase()}/`;
  return EMPTY_OR_DOT_SEGMENT.test(path) ? posix.normalize(path) : path;
}

function characterOf(_escape: string, hex: string): string {
  return String.fromCharCode(Number.parseInt(hex, 16));
}
