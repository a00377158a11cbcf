import { LRUCache } from 'lru-cache';
import type { RawHeaders } from '../headers.js';
import { resourceOf } from '../path.js';
import type { Lifetime } from './cache-control.js';

/** How much the stale answers of a gateway may take, in bytes. */
export interface StaleLimits {
  /** All that are kept. The least recently used make room. */
  readonly staleBytes: number;
  /** The body of one. A larger one is passed on, but not kept. */
  readonly staleAnswerBytes: number;
  /** The bodies still arriving. */
  readonly staleGatheringBytes: number;
}

const MIB = 1024 * 1024;
const DEFAULT_LIMITS: StaleLimits = { staleBytes: 128 * MIB, staleAnswerBytes: 8 * MIB, staleGatheringBytes: 64 * MIB };

// About what an entry costs beyond its text. It also keeps a size from being 0, which lru-cache refuses.
const ENTRY_BYTES = 1_024;

/** A whole 200, as it is kept. */
export interface KeptAnswer {
  readonly headers: RawHeaders;
  readonly body: Buffer;
  readonly varied: string;
  readonly lifetime: Lifetime;
  readonly receivedAt: number;
}

/** A place in the cache for the answer to one request, taken before the request is sent. */
export interface Claim {
  readonly key: string;
  /** The path and query. */
  readonly url: string;
  readonly resource: string;
  /** Rises with each claim. */
  readonly order: number;
  gathered: number;
}

/** The last good answers of all a gateway's routes. */
export class StaleCache {
  readonly #limits: StaleLimits;
  readonly #entries: LRUCache<string, { readonly claim: Claim; readonly answer: KeptAnswer }>;
  /** The claims that still stand, open or filled, by resource and then by URL. An eviction voids both kinds. */
  readonly #claims = new Map<string, Map<string, Set<Claim>>>();
  #order = 0;
  #gathered = 0;

  constructor(limits: Partial<StaleLimits> = {}) {
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
    this.#entries = new LRUCache({
      maxSize: this.#limits.staleBytes,
      sizeCalculation: ({ claim, answer }) =>
        ENTRY_BYTES + lengthOf([claim.url, claim.resource, answer.varied, answer.body]) + lengthOf(answer.headers),
      dispose: ({ claim }) => this.release(claim),
    });
  }

  get(key: string): KeptAnswer | undefined {
    return this.#entries.get(key)?.answer;
  }

  /** The claim's owner must `fill` or `release` it. */
  claim(key: string, url: string): Claim {
    const resource = resourceOf(url);
    const claim = { key, url, resource, order: this.#order++, gathered: 0 };
    const byUrl = this.#claims.get(resource) ?? new Map<string, Set<Claim>>();
    this.#claims.set(resource, byUrl.set(url, (byUrl.get(url) ?? new Set<Claim>()).add(claim)));
    return claim;
  }

  /** Counts more of a body that is arriving, if there is room for it. */
  gather(claim: Claim, bytes: number): boolean {
    const { staleAnswerBytes, staleGatheringBytes } = this.#limits;
    if (claim.gathered + bytes > staleAnswerBytes || this.#gathered + bytes > staleGatheringBytes) return false;
    claim.gathered += bytes;
    this.#gathered += bytes;
    return true;
  }

  /** Keeps `answer`, unless the URL was evicted since the claim, or a later request has been answered. */
  fill(claim: Claim, answer: KeptAnswer): void {
    this.#stopGathering(claim);
    if (this.#claimsOf(claim)?.has(claim) && !this.#isOvertaken(claim)) {
      this.#entries.set(claim.key, { claim, answer });
    }
    if (this.#entries.peek(claim.key)?.claim !== claim) this.release(claim);
  }

  release(claim: Claim): void {
    this.#stopGathering(claim);
    this.#void(claim);
  }

  /** The claim's answer is not one to keep, but it outdates those to earlier requests of its kind. */
  outdate(claim: Claim): void {
    for (const other of this.#claimsOf(claim) ?? []) {
      if (other.key === claim.key && other.order < claim.order) this.#evict(other);
    }
  }

  /** Forgets every user's answer for this URL, also those on their way. */
  evictUrl(url: string): void {
    for (const claim of this.#claimsOf({ url, resource: resourceOf(url) }) ?? []) this.#evict(claim);
  }

  /** Likewise for every URL of the same resource, since `DELETE /a?force` and `GET /a?fields=x` mean one thing. */
  evictResource(url: string): void {
    for (const claims of this.#claims.get(resourceOf(url))?.values() ?? []) {
      for (const claim of claims) this.#evict(claim);
    }
  }

  #evict(claim: Claim): void {
    if (this.#entries.peek(claim.key)?.claim === claim) this.#entries.delete(claim.key);
    else this.#void(claim);
  }

  #void(claim: Claim): void {
    const byUrl = this.#claims.get(claim.resource);
    const claims = byUrl?.get(claim.url);
    claims?.delete(claim);
    if (claims?.size === 0) byUrl?.delete(claim.url);
    if (byUrl?.size === 0) this.#claims.delete(claim.resource);
  }

  #stopGathering(claim: Claim): void {
    this.#gathered -= claim.gathered;
    claim.gathered = 0;
  }

  #isOvertaken({ key, order }: Claim): boolean {
    return (this.#entries.peek(key)?.claim.order ?? order) > order;
  }

  #claimsOf({ resource, url }: Pick<Claim, 'resource' | 'url'>): Set<Claim> | undefined {
    return this.#claims.get(resource)?.get(url);
  }
}

function lengthOf(parts: readonly (string | Buffer)[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}
