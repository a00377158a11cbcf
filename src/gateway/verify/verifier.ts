// Checks a route's signatures on arrival, and renews those of its stored requests.
//
// A renewal makes an old signature as good as a new one, so it needs two proofs. The stored request must have the mark
// `verified`, which says that its signature was fresh when it came. That mark is outside the headers and the body, so no
// client can set it. And its signature must still match a secret, which is then the one to sign with. So nothing about a
// secret is stored, and a request that was signed with a leaked secret never gets the signature of its successor.
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Logger } from 'pino';
import type { StoredRequest } from '../backlog/stored-request.js';
import { RequestError } from '../errors.js';
import { FollowedValue, type HeaderSource } from '../followed-value.js';
import type { RawHeaders } from '../headers.js';
import { RateLimitedLog } from '../rate-limited-log.js';
import { type Scheme, type SchemeName, type SchemeOptions, type Signed, schemeFor } from './schemes.js';

export type VerifyOptions = SchemeOptions & { readonly secrets: readonly HeaderSource[] };

/** How many seconds a timestamp may be from this machine's time. The senders' own libraries allow the same. */
const TOLERANCE = 300;

const REFUSALS = {
  missing: 'it has no signature in the form that verify describes',
  expired: "its signature's time is more than five minutes from this machine's",
  mismatch: 'its signature matches no secret. If it was genuine, check verify.secret',
};

/** A request whose headers may be genuine. It throws unless the body proves that they are. */
export interface Verification {
  readonly scheme: SchemeName;
  check(body: Buffer): void;
}

export class Verifier {
  readonly #name: SchemeName;
  readonly #scheme: Scheme;
  readonly #keys: readonly FollowedValue<Buffer>[];
  readonly #route: string;
  readonly #refusals: RateLimitedLog;

  /** `route` is the route's path, for the log. */
  constructor(options: VerifyOptions, route: string, log: Logger) {
    const warn = (problem: string): void => log.warn({ route }, `A secret ${problem}`);
    this.#name = options.scheme;
    this.#scheme = schemeFor(options);
    this.#keys = options.secrets.map((source) => new FollowedValue(source, this.#scheme.keyOf, warn));
    this.#route = route;
    this.#refusals = new RateLimitedLog(log, 'warn', 5, `requests to ${route} were refused for their signatures`);
  }

  /** Refuses what the headers alone show to be bad, so that such a request's body is never read. */
  begin(headers: RawHeaders): Verification {
    const signed = this.#scheme.read(headers) ?? this.#refuse('missing');
    if (signed.timestamp !== undefined && Math.abs(secondsNow() - signed.timestamp) > TOLERANCE)
      this.#refuse('expired');
    return {
      scheme: this.#name,
      check: (body) => {
        if (this.#keysThatSigned(signed, body).length === 0) this.#refuse('mismatch');
      },
    };
  }

  /** The headers for an attempt at this moment. There are none unless the request was verified with one of these secrets. */
  renew({ verified, headers, body }: StoredRequest): RawHeaders | undefined {
    const signed = verified === this.#name ? this.#scheme.read(headers) : undefined;
    const keys = signed ? this.#keysThatSigned(signed, body) : [];
    if (keys.length === 0) return undefined;
    const sign = (preamble: string): string[] => keys.map((key) => this.#sign(key, preamble, body));
    return this.#scheme.renew?.(headers, secondsNow(), sign) ?? headers;
  }

  #keysThatSigned({ preamble, signatures }: Signed, body: Buffer): Buffer[] {
    const isHex = this.#scheme.encoding === 'hex';
    const given = signatures.map((signature) => Buffer.from(isHex ? signature.toLowerCase() : signature));
    const hasSigned = (key: Buffer): boolean => {
      const expected = Buffer.from(this.#sign(key, preamble, body));
      return given.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected));
    };
    return this.#keys.map((key) => key.current()).filter(hasSigned);
  }

  /** A preamble is made of headers, in which a character is a byte. */
  #sign(key: Buffer, preamble: string, body: Buffer): string {
    return createHmac('sha256', key).update(preamble, 'latin1').update(body).digest(this.#scheme.encoding);
  }

  #refuse(reason: keyof typeof REFUSALS): never {
    const route = this.#route;
    const message = `A request to ${route} was refused: ${REFUSALS[reason]}`;
    this.#refusals.write({ code: 'BAD_SIGNATURE', route, reason }, message);
    throw new RequestError('BAD_SIGNATURE');
  }
}

function secondsNow(): number {
  return Math.floor(Date.now() / 1_000);
}
