// Reads the values of flags and of the config file. No message quotes its input, which may be a secret.
import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import { type ListenAddress, parseAddress } from '../../admin/http/listen-address.js';
import { HIGHEST_MAX_BODY } from '../backlog/bodies.js';
import { hostNameOf } from '../router.js';
import type { Subnet } from '../trusted-proxies.js';

/** A value cannot be read. The message is the way out: "give …". */
export class ValueError extends Error {
  override readonly name = 'ValueError';
}

const TIME_UNITS = new Map(Object.entries({ ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 }));
const SIZE_UNITS = new Map(
  Object.entries({ b: 1, kb: 1e3, kib: 2 ** 10, mb: 1e6, mib: 2 ** 20, gb: 1e9, gib: 2 ** 30 }),
);

/** Zero, unless `text` is an amount with one of `units`. */
function measure(text: string, units: Map<string, number>): number {
  const [, amount = '0', unit = ''] = /^(\d*\.?\d+)\s?([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.round(Number(amount) * (units.get(unit) ?? 0));
}

/** Reads a duration such as `500ms` or `2s`, as milliseconds. A bare number is refused, since it could mean either. */
export function readDuration(text: string): number {
  const milliseconds = measure(text, TIME_UNITS);
  if (milliseconds > 0) return milliseconds;
  throw new ValueError('give a time above zero with its unit (ms, s, m, h or d), such as 500ms or 2s');
}

/** Reads a size such as `512MB` or `10GiB`, as bytes. */
export function readSize(text: string): number {
  const bytes = measure(text, SIZE_UNITS);
  if (bytes > 0) return bytes;
  throw new ValueError('give a size above zero with its unit (B, kB, KiB, MB, MiB, GB or GiB), such as 10GiB');
}

/** Reads a limit for bodies, as bytes. */
export function readBodySize(text: string): number {
  const bytes = measure(text, SIZE_UNITS);
  if (bytes > 0 && bytes <= HIGHEST_MAX_BODY) return bytes;
  const highest = `${HIGHEST_MAX_BODY / 2 ** 20}MiB`;
  throw new ValueError(`give a size up to ${highest} with its unit (B, kB, KiB, MB or MiB), such as 10MiB`);
}

/** Reads an encryption key: 32 bytes in base64, in either alphabet. */
export function readKey(text: string): Buffer {
  const key = Buffer.from(/^[\w+/-]{43}=?$/.exec(text.trim())?.[0] ?? '', 'base64');
  // Random bytes have about 30 different values. A placeholder, such as all zeros, has a few.
  if (new Set(key).size >= 8) return key;
  throw new ValueError('give 32 random bytes in base64, as `openssl rand -base64 32` prints them');
}

export function readListenAddress(text: string): ListenAddress {
  const address = parseAddress(text);
  if (address) return address;
  throw new ValueError('give a host and a port up to 65535, such as 127.0.0.1:8080 or 0.0.0.0:8080');
}

/** Reads a CIDR range such as `10.0.0.0/8`, or one IP address. */
export function readSubnet(text: string): Subnet {
  const [, address = '', typedPrefix] = /^([^/%]+)(?:\/(\d+))?$/.exec(text.trim()) ?? [];
  const version = isIP(address);
  const bits = version === 4 ? 32 : 128;
  const prefix = Number(typedPrefix ?? bits);
  if (version !== 0 && prefix <= bits) return { address, prefix };
  throw new ValueError('give an IP address or a CIDR range, such as 10.0.0.5, 10.0.0.0/8 or fd00::/8');
}

// Hosts and origins are read from the way that people type them into the form that browsers send.
const HOST = /^(?:(?:\*\.)?[\w-]+(?:\.[\w-]+)*\.?|\[[\da-f:]+\])$/;
const ORIGIN = /^[a-z][a-z\d+.-]*:\/\/[^/\\?#@\s]+\/?$/i;

/** Reads a route's host: `*.Bücher.example.` gives `*.xn--bcher-kva.example`. */
export function readHost(text: string): string {
  // domainToASCII would drop whatever follows one of these.
  const name = /[/\\?#]/.test(text) ? '' : domainToASCII(text.trim());
  if (HOST.test(name)) return hostNameOf(name);
  throw new ValueError('give a name such as shop.example.com or *.example.com, with no scheme, port or path');
}

/** Reads an origin: `HTTPS://Shop.example.com:443/` gives `https://shop.example.com`. */
export function readOrigin(text: string): string {
  const typed = text.trim();
  if (typed === '*') return typed;
  // Not `url.origin`, which is "null" for an app's own scheme, as in `capacitor://localhost`.
  const url = ORIGIN.test(typed) && URL.canParse(typed) ? new URL(typed) : undefined;
  if (url && HOST.test(url.hostname)) return `${url.protocol}//${url.host.toLowerCase()}`;
  throw new ValueError(
    'give a scheme and a host with no path, such as https://shop.example.com or https://*.example.com, or "*" for all',
  );
}
