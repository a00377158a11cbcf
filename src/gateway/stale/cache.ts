// The gateway's way to key the stale cache. A slot holds all the answers for one URL, since they are evicted together.
import { type Kept, nextOrder, type Slot, StaleCache } from '../../http/stale-cache.js';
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

/** About what a `KeptAnswer` and its key take beyond their text. */
const ANSWER_BYTES = 768;

/** The scope of the slots that put one user's requests for a URL in order. They hold no answers. */
const USERS = 'users';

/** A whole answer, as it is kept. */
export interface KeptAnswer {
  readonly status: number;
  readonly headers: RawHeaders;
  readonly body: Buffer;
  readonly audience: Audience;
  readonly lifetime: Lifetime;
  readonly receivedAt: number;
}

interface UrlNote {
  /** The audiences of the kept answers, by id. A request is looked up once in each. */
  readonly audiences: Map<string, { readonly audience: Audience; answers: number }>;
  /** The order of the latest request whose answer was not public. A public answer to an earlier one is out of date. */
  notPublicAt: number;
}

/** A place in the cache for the answer to one request, taken before the request is sent. */
export interface Claim {
  readonly variant: Variant;
  readonly url: Slot<KeptAnswer, UrlNote>;
  readonly user: Slot<KeptAnswer, UrlNote>;
  readonly order: number;
  gathered: number;
  isReleased: boolean;
}

/** The hosts of some routes. `undefined` among them stands for every host. */
type Hosts = ReadonlySet<string | undefined>;

/** The last good answers of all a gateway's routes. */
export class UrlCache {
  readonly #limits: StaleLimits;
  readonly #cache: StaleCache<KeptAnswer, UrlNote>;
  /** The hosts of the routes that have made a claim. */
  readonly #hosts = new Set<string | undefined>();
  #gathered = 0;

  constructor(limits: Partial<StaleLimits> = {}) {
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
    this.#cache = new StaleCache({ bytes: this.#limits.staleBytes, count: Infinity }, (kept) =>
      countAudience(kept, -1),
    );
  }

  /** `host` is the one host that the request's route takes, if there is only one. The claim must be released. */
  claim(variant: Variant, host: string | undefined): Claim {
    this.#hosts.add(host);
    const url = this.#cache.hold(scopeOf(host, resourceOf(variant.url)), variant.url);
    const user = this.#cache.hold(USERS, variant.userKey);
    return { variant, url, user, order: nextOrder(), gathered: 0, isReleased: false };
  }

  /** It may be called more than once. */
  release(claim: Claim): void {
    if (claim.isReleased) return;
    claim.isReleased = true;
    this.#gathered -= claim.gathered;
    this.#cache.release(claim.url);
    this.#cache.release(claim.user);
  }

  /** The answers that a request may get: the user's own before a public one, and otherwise the newest first. */
  answersFor({ url, variant }: Claim): KeptAnswer[] {
    const found = keptFor(this.#cache.find(url.scope, url.key), variant);
    for (const kept of found) this.#cache.touch(kept);
    return found
      .sort((a, b) => Number(a.value.audience.isPublic) - Number(b.value.audience.isPublic) || b.order - a.order)
      .map(({ value }) => value);
  }

  /** Counts more of a body that is arriving, if there is room for it. */
  gather(claim: Claim, bytes: number): boolean {
    const { staleAnswerBytes, staleGatheringBytes } = this.#limits;
    if (claim.isReleased) return false;
    if (claim.gathered + bytes > staleAnswerBytes || this.#gathered + bytes > staleGatheringBytes) return false;
    claim.gathered += bytes;
    this.#gathered += bytes;
    return true;
  }

  /** Keeps `answer`, unless the URL was evicted since the claim, or a later request has been answered. */
  fill(claim: Claim, answer: KeptAnswer): void {
    const { url, user, order, variant } = claim;
    const { audience, body, headers } = answer;
    const isOvertaken = !this.#cache.accepts(user, order) || (audience.isPublic && order < noteOn(url).notPublicAt);
    this.outdate(claim, audience.isPublic);
    if (isOvertaken || claim.isReleased) return;
    const bytes = headers.reduce((sum, text) => sum + text.length, ANSWER_BYTES + audience.id.length + body.length);
    const kept = this.#cache.keep(url, variant.keyIn(audience), order, answer, bytes);
    if (kept) countAudience(kept, 1);
  }

  /** The claim's answer outdates the older answers that its request could get, whether kept or on their way. */
  outdate({ url, user, order, variant }: Claim, isPublic = false): void {
    this.#cache.overtake(user, order);
    const note = noteOn(url);
    if (!isPublic) note.notPublicAt = Math.max(note.notPublicAt, order);
    for (const kept of keptFor(url, variant)) if (kept.order < order) this.#cache.drop(kept);
  }

  /** Forgets every user's answer for this URL, also those on their way. */
  evictUrl(url: string, hosts: Hosts): void {
    for (const scope of this.#scopesOf(url, hosts)) this.#cache.evict(this.#cache.find(scope, url));
  }

  /** Evicts every URL of the same resource, since `DELETE /a?force` also outdates the answer to `GET /a?fields=x`. */
  evictResource(url: string, hosts: Hosts): void {
    for (const scope of this.#scopesOf(url, hosts)) {
      for (const slot of this.#cache.slotsIn(scope)) this.#cache.evict(slot);
    }
  }

  #scopesOf(url: string, hosts: Hosts): string[] {
    const resource = resourceOf(url);
    return [...(hosts.has(undefined) ? this.#hosts : [undefined, ...hosts])].map((host) => scopeOf(host, resource));
  }
}

function scopeOf(host: string | undefined, resource: string): string {
  return `${host ?? '*'} ${resource}`;
}

function noteOn(slot: Slot<KeptAnswer, UrlNote>): UrlNote {
  slot.note ??= { audiences: new Map(), notPublicAt: 0 };
  return slot.note;
}

function keptFor(slot: Slot<KeptAnswer, UrlNote> | undefined, variant: Variant): Kept<KeptAnswer, UrlNote>[] {
  const found = [];
  for (const { audience } of slot?.note?.audiences.values() ?? []) {
    const kept = slot?.answers.get(variant.keyIn(audience));
    if (kept) found.push(kept);
  }
  return found;
}

function countAudience({ slot, value: { audience } }: Kept<KeptAnswer, UrlNote>, change: 1 | -1): void {
  const { audiences } = noteOn(slot);
  const count = audiences.get(audience.id) ?? { audience, answers: 0 };
  count.answers += change;
  if (count.answers === 0) audiences.delete(audience.id);
  else audiences.set(audience.id, count);
}
