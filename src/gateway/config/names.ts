// Hosts and origins, read from the way that people type them into the form that browsers send.
import { domainToASCII } from 'node:url';
import { hostNameOf } from '../router.js';
import { ValueError } from './values.js';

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
