import { LRUCache } from 'lru-cache';
import { MOST_BODY_BYTES, MOST_STALE_BYTES } from '../../http/stale-rule.js';
import type { RawHeaders } from '../headers.js';
import { resourceOf } from '../path.js';
import type { Lifetime } from './cache-control.js';
import type { Audience, Variant } from './variant.js';

/** How much the stale answers of a gateway may take, in bytes. */
export interface StaleLimits {
  /** All that are kept. The least recently used make room. */
  readonly staleBytes: number;
  /** The body of one. A larger one is passed on, but not kept. */
  readonly staleAnswerBytes: number;
  /** The bodies still arriving. */
  readonly staleGatheringBytes: number;
}

const DEFAULT_LIMITS: StaleLimits = {
  staleBytes: MOST_STALE_BYTES,
  staleAnswerBytes: MOST_BODY_BYTES,
  staleGatheringBytes: 64 * 2 ** 20,
};

// About what an entry costs beyond its text. It also keeps a size from being 0, which lru-cache refuses.
const ENTRY_BYTES = 1_024;

/** A whole answer, as it is kept. */
export interface KeptAnswer {
  readonly status: number;
  readonly headers: RawHeaders;
  readonly body: Buffer;
  readonly audience: Audience;
  readonly lifetime: Lifetime;
  readonly receivedAt: number;
}

/** A place in the cache for the answer to one request, taken before the request is sent. */
export interface Claim {
  readonly userKey: string;
  /** The one host that its route takes, if there is only one. */
  readonly host: string | undefined;
  readonly target: Target;
  /** Rises with each claim. */
  readonly order: number;
  gathered: number;
  /** The key of its entry, once it is filled. */
  key: string | undefined;
}

/** What the cache knows of one URL. It exists while the URL has any claim. */
interface Target {
  /** The path and query. */
  readonly url: string;
  readonly resource: string;
  /** The claims of the requests under way and of the kept answers. An eviction cancels both kinds. */
  readonly claims: Set<Claim>;
  /** The audiences of the kept answers, by id. A request is looked up once in each. */
  readonly audiences: Map<string, { readonly audience: Audience; entries: number }>;
  /** The order of the latest claim whose answer was not public. A public answer to an earlier one is out of date. */
  notPublicAt: number;
}

/** The hosts that an eviction concerns. `undefined` among them stands for every host. */
type Hosts = ReadonlySet<string | undefined>;

interface Entry {
  readonly claim: Claim;
  readonly answer: KeptAnswer;
}

/** The last good answers of all a gateway's routes. */
export class StaleCache {
  readonly #limits: StaleLimits;
  readonly #entries: LRUCache<string, Entry>;
  /** By resource, and then by URL. */
  readonly #targets = new Map<string, Map<string, Target>>();
  #order = 0;
  #gathered = 0;

  constructor(limits: Partial<StaleLimits> = {}) {
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
    this.#entries = new LRUCache({
      maxSize: this.#limits.staleBytes,
      sizeCalculation: ({ claim: { target }, answer }) =>
        ENTRY_BYTES +
        lengthOf([target.url, target.resource, answer.audience.id, answer.body]) +
        lengthOf(answer.headers),
      onInsert: (entry) => countAudience(entry, 1),
      dispose: (entry) => {
        countAudience(entry, -1);
        this.release(entry.claim);
      },
    });
  }

  /** The answers that a request may get: the user's own before a public one, and otherwise the newest first. */
  answersFor(variant: Variant): KeptAnswer[] {
    const target = this.#targetOf(variant.url);
    const entries = target ? this.#entriesFor(target, variant) : [];
    const rank = ({ answer }: Entry): number => Number(answer.audience.isPublic);
    return entries.sort((a, b) => rank(a) - rank(b) || b.claim.order - a.claim.order).map(({ answer }) => answer);
  }

  /** The claim's owner must `fill` or `release` it. */
  claim({ url, userKey }: Variant, host: string | undefined): Claim {
    const resource = resourceOf(url);
    const byUrl = this.#targets.get(resource) ?? new Map<string, Target>();
    const target = byUrl.get(url) ?? { url, resource, claims: new Set(), audiences: new Map(), notPublicAt: 0 };
    this.#targets.set(resource, byUrl.set(url, target));
    const claim: Claim = { userKey, host, target, order: this.#order++, gathered: 0, key: undefined };
    target.claims.add(claim);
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
  fill(claim: Claim, variant: Variant, answer: KeptAnswer): void {
    this.#stopGathering(claim);
    const { target, order, userKey } = claim;
    const key = variant.keyIn(answer.audience);
    const rivals = this.#entriesFor(target, variant).map((entry) => entry.claim);
    const isOvertaken =
      rivals.some((rival) => rival.order > order && (rival.key === key || rival.userKey === userKey)) ||
      (answer.audience.isPublic && order < target.notPublicAt);
    if (!answer.audience.isPublic) target.notPublicAt = Math.max(target.notPublicAt, order);
    if (target.claims.has(claim) && !isOvertaken) {
      for (const rival of rivals) if (rival.order < order) this.#evict(rival);
      this.#entries.set(key, { claim, answer });
    }
    if (this.#entries.peek(key)?.claim === claim) claim.key = key;
    else this.release(claim);
  }

  release(claim: Claim): void {
    this.#stopGathering(claim);
    this.#void(claim);
  }

  /** The claim's answer is not one to keep, but it outdates the older answers that its request could get. */
  outdate({ target, order, userKey }: Claim, variant: Variant): void {
    target.notPublicAt = Math.max(target.notPublicAt, order);
    for (const { claim } of this.#entriesFor(target, variant)) {
      if (claim.order < order) this.#evict(claim);
    }
    for (const claim of target.claims) {
      if (claim.key === undefined && claim.userKey === userKey && claim.order < order) this.#void(claim);
    }
  }

  /** Forgets every user's answer for this URL, also those on their way. */
  evictUrl(url: string, hosts: Hosts): void {
    this.#evictAt(hosts, this.#targetOf(url)?.claims ?? []);
  }

  /** Evicts every URL of the same resource, since `DELETE /a?force` also outdates the answer to `GET /a?fields=x`. */
  evictResource(url: string, hosts: Hosts): void {
    for (const { claims } of this.#targets.get(resourceOf(url))?.values() ?? []) this.#evictAt(hosts, claims);
  }

  #evictAt(hosts: Hosts, claims: Iterable<Claim>): void {
    for (const claim of claims) {
      if (claim.host === undefined || hosts.has(claim.host) || hosts.has(undefined)) this.#evict(claim);
    }
  }

  #evict(claim: Claim): void {
    if (claim.key === undefined) this.#void(claim);
    else this.#entries.delete(claim.key);
  }

  #void(claim: Claim): void {
    const { claims, resource, url } = claim.target;
    if (!claims.delete(claim) || claims.size > 0) return;
    const byUrl = this.#targets.get(resource);
    byUrl?.delete(url);
    if (byUrl?.size === 0) this.#targets.delete(resource);
  }

  #stopGathering(claim: Claim): void {
    this.#gathered -= claim.gathered;
    claim.gathered = 0;
  }

  #entriesFor({ audiences }: Target, variant: Variant): Entry[] {
    const entries: Entry[] = [];
    for (const { audience } of audiences.values()) {
      const entry = this.#entries.get(variant.keyIn(audience));
      if (entry) entries.push(entry);
    }
    return entries;
  }

  #targetOf(url: string): Target | undefined {
    return this.#targets.get(resourceOf(url))?.get(url);
  }
}

function countAudience({ claim: { target }, answer: { audience } }: Entry, change: 1 | -1): void {
  const count = target.audiences.get(audience.id) ?? { audience, entries: 0 };
  count.entries += change;
  if (count.entries > 0) target.audiences.set(audience.id, count);
  else target.audiences.delete(audience.id);
}

function lengthOf(parts: readonly (string | Buffer)[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}
