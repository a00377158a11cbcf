import { posix } from 'node:path';

// Control characters stay escaped, since a backlog's key may hold no NUL.
const ESCAPE = /%([2-9a-f][\da-f])/gi;

/**
 * What a write to this path and query changes. It is the same for all that some server would take for one thing,
 * such as `/users/ann%40shop?force` and `/Users/ann@shop/`: to take two for one only costs an eviction or a wait.
 */
export function resourceOf(url: string): string {
  const [path] = url.split('?', 1) as [string];
  const decoded = path.replace(ESCAPE, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return posix.normalize(`${decoded.toLowerCase()}/`);
}
