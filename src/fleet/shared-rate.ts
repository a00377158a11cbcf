// A rate that a fleet shares. Each process holds a part of it, and counts its own calls against that part. The parts are
// claims in one record, which changes by compare-and-set. Two rules keep the fleet within the rate in every period:
//
// - A process takes more only from what no claim holds, and uses it only once the store has its claim.
// - A process gives up only what it has not used in the last period, and stops using it before it tells the store.
//
// So a process whose part is steady uses it again and again, with no request for any call. A claim is a lease. If it is
// not renewed, it counts for one more period, since its process may have used all of it at the last moment.
// `rate-parts.ts` says how much each process should have.
//
// A process that has lost the store keeps to the rate divided by the processes that it last knew of. One that has never
// reached the store knows of no others, and takes the whole rate. Meanwhile the fleet can be over the rate by what these use.
import { Alarm } from '../support/alarm.js';
import { randomOf } from '../support/clock.js';
import { within } from '../support/within.js';
import { RateDemand } from './rate-demand.js';
import type { RateLink, RateOwner, SharedRateStatus } from './rate-link.js';
import { askedBy, type Claim, NO_PART, type Part, partOf, sum, usedBy } from './rate-parts.js';
import { amountsOf, formatClaims, parseClaims, recordName } from './rate-record.js';
import type { FleetRecord } from './store.js';
import type { Receiver, RecordReading, StoreClient, StoreResult, Subscriber } from './store-client.js';

/** A lease outlasts a poll and two requests that time out, so a process has a part until it knows the store to be lost. */
const LEASE = 7_000;
const RENEW_AFTER = 1_500;
/** A process ends its lease this much sooner than the others do, since it knows the store's time only roughly. */
const CLOCK_MARGIN = 500;

/** While parts are changing hands, the record is read at this share of the period. About as much of the rate goes unused. */
const READ_GAP = { share: 1 / 30, shortest: 30, longest: 500 };

/** A change of less than this share of an even part is not worth a write. */
const NEGLIGIBLE = 0.02;

/** Once the store is back, the others need this long to find that out, and to tell it what they have used meanwhile. */
const REJOINING = 4_000;

/** The longest wait in `ready` and `leave`. */
const LONGEST_WAIT = 1_000;

export class SharedRate implements RateLink, Subscriber {
  readonly name: string;
  known: FleetRecord | undefined;
  readonly #owner: RateOwner;
  readonly #client: StoreClient;
  readonly #id = crypto.randomUUID();
  readonly #alarm: Alarm;
  /** The claims in the record, as it was last read. */
  #stored: Claim | undefined;
  #others: Claim[] = [];
  /** The store's time minus this process's time. */
  #offset = 0;
  #readAt = -Infinity;
  #part = NO_PART;
  #leaseEnd = -Infinity;
  /** Once it has used this much, half of its spare has gone, and the process asks for more. */
  #lowAt = Infinity;
  #startedAt: number;
  readonly #demand: RateDemand;
  /** When the process joined or ran short. It reads more often at first, since the others answer at once. */
  #needySince: number;
  #isWriting = false;
  /** How many writes have ended. A read that overlaps a write may return an older record. */
  #writes = 0;
  #lostRaces = 0;
  /** Requests that failed in a row. */
  #failures = 0;
  /** A write that failed may yet arrive. Only another write settles what the record holds. */
  #mustWrite = false;
  #lostAt: number | undefined;
  /** How many shared the rate when the store was last lost, and until when an even part is the most that it may use. */
  #even = { processes: 1, until: -Infinity };
  #isLeaving = false;
  #hasEnded = false;
  /** The callers of `ready` and `leave`. */
  readonly #waiters: (() => void)[] = [];

  constructor(owner: RateOwner, client: StoreClient) {
    this.name = recordName(owner.name, owner.rule);
    this.#owner = owner;
    this.#client = client;
    this.#demand = new RateDemand(owner);
    this.#startedAt = this.#needySince = owner.clock.now();
    this.#alarm = new Alarm(owner.clock, () => client.readSoon(this));
    this.#alarm.keepAlive(false);
    client.subscribe(this);
  }

  freeAt(cost: number, isLive: boolean, now: number): number {
    const { use, rule } = this.#owner;
    const part = this.#partAt(now);
    if (cost <= part) return Math.min(use.freeAt(cost, part, isLive ? 0 : this.#keptAt(now), now), now + this.#readGap);
    if (this.#lostAt === undefined) return now + this.#readGap;
    // Without the store, the process saves up its even part until that pays for the call.
    return Math.max(this.#lostAt, this.#startedAt) + (rule.per * cost) / part;
  }

  refused(cost: number, isShort: boolean, isLive: boolean, now: number): void {
    // A waiting call is refused anew after each reading.
    if (!this.#demand.refused(cost, isShort, isLive, now + 2 * this.#readGap, now)) return;
    if (!this.#stored?.isShort) this.#needySince = now;
    this.#readAfter(READ_GAP.shortest, now);
  }

  started(isLive: boolean, now: number): void {
    this.#startedAt = now;
    this.#demand.started(isLive);
    if (this.#owner.use.all.used(now) < this.#lowAt) return;
    this.#lowAt = Infinity;
    this.#readAfter(READ_GAP.shortest, now);
  }

  status(now: number): SharedRateStatus {
    const counting = this.#stillCounting(this.#others, now);
    const used = this.#owner.use.all.used(now) + sum(counting, usedBy);
    return { part: this.#partAt(now), used, processes: this.#processes };
  }

  async ready(): Promise<boolean> {
    await this.#settled();
    return this.#stored !== undefined && this.#failures === 0;
  }

  async leave(): Promise<void> {
    this.#isLeaving = true;
    await this.#settled();
    this.#hasEnded = true;
    this.#alarm.clear();
    this.#client.unsubscribe(this);
  }

  expectReading(): Receiver {
    const writes = this.#writes;
    return (result) => {
      if (!this.#isWriting && writes === this.#writes && this.#take(result)) this.#sync();
    };
  }

  get #readGap(): number {
    return Math.min(Math.max(READ_GAP.share * this.#owner.rule.per, READ_GAP.shortest), READ_GAP.longest);
  }

  /** How many shared the rate at the last reading. */
  get #processes(): number {
    return 1 + this.#others.filter(({ until }) => until > this.#readAt + this.#offset).length;
  }

  #most(now: number): number {
    return this.#owner.rule.limit / (now < this.#even.until ? this.#even.processes : 1);
  }

  #partAt(now: number): number {
    const most = this.#most(now);
    if (this.#lostAt !== undefined) return most;
    return now < this.#leaseEnd ? Math.min(this.#part.size, most) : 0;
  }

  #keptAt(now: number): number {
    return now < this.#even.until ? this.#owner.use.keptOf(this.#partAt(now), now) : this.#part.kept;
  }

  #stillCounting(claims: readonly Claim[], now: number): Claim[] {
    return claims.filter(({ until }) => until + this.#owner.use.all.period > now + this.#offset);
  }

  #readAfter(gap: number, now: number): void {
    if (this.#failures === 0 && !this.#hasEnded) this.#alarm.set(this.#readAt + gap, now);
  }

  #settled(): Promise<void> {
    if (this.#hasEnded) return Promise.resolve();
    this.#client.readSoon(this);
    const settled = new Promise<void>((resolve) => this.#waiters.push(resolve));
    return within(this.#owner.clock, LONGEST_WAIT, settled, () => this.#tellWaiters());
  }

  #tellWaiters(): void {
    for (const resolve of this.#waiters.splice(0)) resolve();
  }

  /** Returns whether there is a record to act on. */
  #take(result: StoreResult): boolean {
    if (this.#hasEnded) return false;
    if ('error' in result) this.#fail();
    else this.#update(result);
    return !('error' in result);
  }

  #update({ record, offset }: RecordReading): void {
    const now = this.#owner.clock.now();
    this.#offset = offset;
    this.#readAt = now;
    if (record?.version !== this.known?.version) {
      const claims = parseClaims(record?.document);
      this.known = record;
      this.#stored = claims.find(({ id }) => id === this.#id);
      // A store that has lost this claim has lost others too, whose processes still use their parts.
      const lost = this.#stored ? [] : this.#others.filter(({ id }) => !claims.some((claim) => claim.id === id));
      this.#others = [...claims, ...lost].filter(({ id }) => id !== this.#id);
    }
    // A lease seems longer than it can be if the store's clock was set back.
    const latest = Math.ceil(now + offset + LEASE + CLOCK_MARGIN);
    this.#others = this.#stillCounting(this.#others, now).map((claim) =>
      claim.until > latest ? { ...claim, until: latest } : claim,
    );
  }

  /** One failure may be a lost message or a pause of this process, so it takes two to lose the store. */
  #fail(): void {
    if (++this.#failures === 1) {
      this.#client.readSoon(this);
      return;
    }
    const now = this.#owner.clock.now();
    this.#lostAt ??= now;
    this.#even = { processes: now < this.#even.until ? this.#even.processes : this.#processes, until: Infinity };
    this.#mustWrite = true;
    this.#tellWaiters();
    this.#owner.wake();
  }

  #sync(): void {
    const { clock, rule, use } = this.#owner;
    const now = clock.now();
    const storeNow = now + this.#offset;
    const used = use.all.used(now);
    const startedAt = Math.ceil(this.#startedAt + this.#offset);
    const until = Math.ceil(storeNow + LEASE);
    const claim = { id: this.#id, until, limit: rule.limit, held: used, ...this.#demand.claim(now), startedAt };
    // All processes must see the same line, so this one goes by the place that it has told them.
    const stored = this.#stored;
    const inLine = stored && usedBy(stored) === usedBy(claim) ? { ...claim, startedAt: stored.startedAt } : claim;
    const part = this.#isLeaving ? NO_PART : atMost(partOf(inLine, this.#others, rule.unit, storeNow), this.#most(now));
    const next = { ...claim, held: Math.max(used, part.size), until: this.#isLeaving ? startedAt : until };

    if (this.#isWorthWriting(next)) void this.#write(next, part, now);
    else this.#adopt(atMost(part, (stored as Claim).held), now);
  }

  #isWorthWriting(next: Claim): boolean {
    const stored = this.#stored;
    if (!stored || this.#mustWrite || this.#isLeaving || next.until - stored.until > RENEW_AFTER) return true;
    const negligible = (NEGLIGIBLE * this.#owner.rule.limit) / this.#processes;
    const before = amountsOf(stored);
    const hasMoved = (amount: number, index: number): boolean =>
      Math.abs(amount - (before[index] as number)) > negligible;
    return next.isShort !== stored.isShort || amountsOf(next).some(hasMoved);
  }

  async #write(claim: Claim, part: Part, now: number): Promise<void> {
    const record = {
      version: crypto.randomUUID(),
      document: formatClaims([...this.#others, claim], now + this.#offset),
    };
    // Idle processes read only once a second, so they are told when their spare is first needed.
    const announce = (claim.isShort || !this.#stored) && !this.#isAnyShort(now);
    const isLast = this.#isLeaving;
    this.#part = atMost(part, this.#part.size);
    this.#isWriting = true;
    const result = await this.#client.write({ name: this.name, expected: this.known?.version, next: record, announce });
    this.#isWriting = false;
    this.#writes++;
    this.#mustWrite ||= 'error' in result;
    if (!this.#take(result)) return;

    if (this.known?.version !== record.version) this.#raceLost();
    else if (isLast) this.#tellWaiters();
    else if (this.#isLeaving) this.#sync();
    else this.#adopt(part, this.#owner.clock.now());
  }

  /** The answer had the newer record, so a second try may win. After that, the writers must spread out. */
  #raceLost(): void {
    const { clock } = this.#owner;
    this.#failures = 0;
    if (++this.#lostRaces % 2 === 1) this.#sync();
    else this.#readAfter(randomOf(clock) * READ_GAP.shortest * Math.min(this.#lostRaces / 2, 10), clock.now());
  }

  #adopt(part: Part, now: number): void {
    const stored = this.#stored as Claim;
    const { until, isShort } = stored;
    const used = usedBy(stored);
    this.#part = part;
    this.#leaseEnd = Math.min(until - this.#offset, now + LEASE) - CLOCK_MARGIN;
    this.#mustWrite = false;
    this.#lowAt = part.size > used && !isShort ? (used + part.size) / 2 : Infinity;
    this.#failures = this.#lostRaces = 0;
    if (this.#lostAt !== undefined) this.#even.until = now + REJOINING;
    this.#lostAt = undefined;
    // A newcomer gets nothing until the others have heard of it, and have given up some of their spare.
    const present = this.#others.filter(({ until }) => until > now + this.#offset);
    const isDue = part.size === 0 && present.some((other) => other.held > usedBy(other));
    if (!isDue) this.#tellWaiters();
    if (isShort || askedBy(stored) > 0 || this.#waiters.length > 0 || (used > 0 && this.#isAnyShort(now))) {
      const gap = Math.min(Math.max(now - this.#needySince, READ_GAP.shortest), this.#readGap);
      // Processes that read in step would lose races to one another.
      this.#readAfter(gap * (0.5 + randomOf(this.#owner.clock)), now);
    }
    this.#owner.wake();
  }

  #isAnyShort(now: number): boolean {
    return this.#stored?.isShort || this.#others.some(({ isShort, until }) => isShort && until > now + this.#offset);
  }
}

function atMost({ size, kept }: Part, most: number): Part {
  return { size: Math.min(size, most), kept };
}
