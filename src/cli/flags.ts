import { InvalidArgumentError } from 'commander';
import { HIGHEST_MAX_BODY } from '../gateway/backlog/bodies.js';
import type { ListenAddress } from '../gateway/server.js';

const UNITS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const SIZE_UNITS: Record<string, number> = { b: 1, kb: 1e3, kib: 2 ** 10, mb: 1e6, mib: 2 ** 20 };

/** Reads a duration such as `500ms` or `2s`, as milliseconds. A bare number is refused, since it could mean either. */
export function parseDuration(text: string): number {
  const [, amount, unit = ''] = /^(\d*\.?\d+) ?(ms|s|m|h)$/.exec(text.trim().toLowerCase()) ?? [];
  const milliseconds = Math.round(Number(amount) * (UNITS[unit] ?? 0));
  if (milliseconds > 0) return milliseconds;
  throw new InvalidArgumentError('Give a time above zero with its unit (ms, s, m or h), such as 500ms or 2s.');
}

/** Reads a limit for bodies such as `512KiB` or `10MB`, as bytes. */
export function parseBodySize(text: string): number {
  const [, amount, unit = ''] = /^(\d*\.?\d+) ?([km]i?b|b)$/.exec(text.trim().toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * (SIZE_UNITS[unit] ?? 0));
  if (bytes > 0 && bytes <= HIGHEST_MAX_BODY) return bytes;
  const highest = `${HIGHEST_MAX_BODY / 2 ** 20}MiB`;
  throw new InvalidArgumentError(`Give a size up to ${highest} with its unit (B, kB, KiB, MB or MiB), such as 10MiB.`);
}

/** Reads `host:port`, `[IPv6]:port`, or a port alone, which is on the loopback address. */
export function parseListenAddress(text: string): ListenAddress {
  const [, ipv6, host, port] = /^(?:\[(.+)\]:|([^:/\s]+):)?(\d+)$/.exec(text.trim()) ?? [];
  if (Number(port) <= 65_535) return { host: ipv6 ?? host ?? '127.0.0.1', port: Number(port) };
  throw new InvalidArgumentError('Give a host and a port up to 65535, such as 127.0.0.1:8080 or 0.0.0.0:8080.');
}

/** Reads a list of HTTP statuses such as `502,503,504`, and adds it to those of an earlier use of the flag. */
export function parseStatuses(text: string, earlier: number[] = []): number[] {
  const statuses = text.trim().split(/\s*,\s*|\s+/);
  if (statuses.every((status) => /^[2-5]\d\d$/.test(status))) return [...earlier, ...statuses.map(Number)];
  throw new InvalidArgumentError('Give statuses from 200 to 599 with commas between them, such as 502,503,504.');
}
