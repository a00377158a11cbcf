// The ways in which senders sign a webhook. Each is an HMAC-SHA256 of a preamble and the body, so they differ only in
// how that is written into headers.
import { headerValue, type RawHeaders, withHeader } from '../headers.js';

export const SCHEME_NAMES = ['stripe', 'standard-webhooks', 'hmac'] as const;

export type SchemeName = (typeof SCHEME_NAMES)[number];

export type Encoding = 'hex' | 'base64';

export type SchemeOptions =
  | { readonly scheme: Exclude<SchemeName, 'hmac'> }
  | {
      readonly scheme: 'hmac';
      readonly header: string;
      readonly prefix?: string | undefined;
      readonly encoding?: Encoding | undefined;
    };

/** What a request's headers say of its signature. None of it has been checked. */
export interface Signed {
  /** In seconds since 1970, if the scheme signs a time. */
  readonly timestamp: number | undefined;
  /** What is signed ahead of the body. */
  readonly preamble: string;
  /** A sender that is changing its secret signs with both. */
  readonly signatures: readonly string[];
}

/** Gives the signatures of a preamble and the request's body, one for each secret. */
type Sign = (preamble: string) => string[];

export interface Scheme {
  readonly encoding: Encoding;
  /** The headers, in lower case, that differ each time that a sender signs one message. */
  readonly changingHeaders: readonly string[];
  /** The HMAC's key. It throws if the secret cannot be one of this scheme, and does not quote it. */
  keyOf(secret: string): Buffer;
  /** There is nothing to read if a header is missing or malformed. */
  read(headers: RawHeaders): Signed | undefined;
  /** A copy of the headers that is signed at `timestamp`. A scheme that signs no time has no such method. */
  renew?(headers: RawHeaders, timestamp: number, sign: Sign): RawHeaders;
}

const SECONDS = /^\d{1,15}$/;
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}(?:==)?|[A-Za-z\d+/]{3}=?|[A-Za-z\d+/]{4})$/;

/** `Stripe-Signature: t=1792567680,v1=5257a8…` */
const STRIPE: Scheme = {
  encoding: 'hex',
  changingHeaders: ['stripe-signature'],
  keyOf(secret) {
    if (!/^[prs]k_(live|test)_/.test(secret)) return Buffer.from(secret);
    throw new Error("it is an API key; give the endpoint's signing secret, which starts with whsec_");
  },
  read(headers) {
    const items = headerValue(headers, 'stripe-signature')?.split(',') ?? [];
    const [time = '', ...otherTimes] = valuesAfter('t=', items);
    if (!SECONDS.test(time) || otherTimes.length > 0) return undefined;
    return { timestamp: Number(time), preamble: `${time}.`, signatures: valuesAfter('v1=', items) };
  },
  renew: (headers, timestamp, sign) =>
    withHeader(headers, 'stripe-signature', [`t=${timestamp}`, ...sign(`${timestamp}.`)].join(',v1=')),
};

/** `Webhook-Id: msg_1`, `Webhook-Timestamp: 1792567680` and `Webhook-Signature: v1,K5oZfz… v1,bm9ldH…` */
const STANDARD_WEBHOOKS: Scheme = {
  encoding: 'base64',
  changingHeaders: ['webhook-timestamp', 'webhook-signature'],
  keyOf(secret) {
    const key = secret.replace(/^whsec_/, '');
    if (BASE64.test(key)) return Buffer.from(key, 'base64');
    throw new Error('it is not base64; give it as the sender shows it, which is usually whsec_ and then base64');
  },
  read(headers) {
    const id = headerValue(headers, 'webhook-id');
    const time = headerValue(headers, 'webhook-timestamp') ?? '';
    const items = headerValue(headers, 'webhook-signature')?.split(' ');
    if (!id || !items || !SECONDS.test(time)) return undefined;
    return { timestamp: Number(time), preamble: `${id}.${time}.`, signatures: valuesAfter('v1,', items) };
  },
  renew(headers, timestamp, sign) {
    const items = sign(`${headerValue(headers, 'webhook-id')}.${timestamp}.`).map((signature) => `v1,${signature}`);
    return withHeader(
      withHeader(headers, 'webhook-timestamp', String(timestamp)),
      'webhook-signature',
      items.join(' '),
    );
  },
};

/** One header has the signature of the body alone, as in GitHub's `X-Hub-Signature-256: sha256=757107…`. */
function plainHmac(header: string, prefix = '', encoding: Encoding = 'hex'): Scheme {
  return {
    encoding,
    changingHeaders: [],
    keyOf: (secret) => Buffer.from(secret),
    read(headers) {
      const value = headerValue(headers, header);
      if (!value?.startsWith(prefix)) return undefined;
      return { timestamp: undefined, preamble: '', signatures: [value.slice(prefix.length)] };
    },
  };
}

export function schemeFor(options: SchemeOptions): Scheme {
  if (options.scheme === 'hmac') return plainHmac(options.header.toLowerCase(), options.prefix, options.encoding);
  return options.scheme === 'stripe' ? STRIPE : STANDARD_WEBHOOKS;
}

function valuesAfter(label: string, items: readonly string[]): string[] {
  return items.filter((item) => item.startsWith(label)).map((item) => item.slice(label.length));
}
