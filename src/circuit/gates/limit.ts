import type { RateLimit } from '../../fleet/rate-link.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import { CircuitBusyError, type Refusal } from '../errors.js';
import { mostInFlight } from '../settings.js';
import type { Gate, Place, Request, Role } from './gate.js';
import { Quota, type QuotaContext } from './quota.js';

/** How long a call that was given up on, but goes on running, keeps its place. */
const LONGEST_OVERSTAY = 30_000;

/** The place of a call that ignores its aborted signal. */
export interface Overstay extends Link<Overstay> {
  readonly until: number;
}

/** Counts the calls in flight against `limit.concurrency`, and their starts against `limit.rate`. */
export class Limit implements Gate {
  /** One for each rule of `limit.rate`. */
  quotas: readonly Quota[] | undefined;
  readonly #context: QuotaContext;
  /** Calls that somebody is still waiting for. */
  #running = 0;
  /** The orders of the calls that have been answered, and keep their place until their body ends. */
  #bodies: Set<number> | undefined;
  #overstays: LinkedList<Overstay> | undefined;
  /** The earliest time at which the quotas would admit a call that they have refused. */
  #quotaFreeAt = -Infinity;
  #strictest: Quota | undefined;
  #full: CircuitBusyError | undefined;

  constructor(context: QuotaContext) {
    this.#context = context;
    this.reconfigure();
  }

  /** Only a number that the user has set covers bodies. Under the default, open streams crowd out no other call. */
  get coversBodies(): boolean {
    return typeof this.#context.settings.limit.concurrency === 'number';
  }

  inFlight(now: number): number {
    const overstays = this.#overstays;
    while (overstays?.first && overstays.first.until <= now) overstays.remove(overstays.first);
    return this.#running + (this.#bodies?.size ?? 0) + (overstays?.size ?? 0);
  }

  refusal(request: Request, role: Role, now: number): CircuitBusyError | undefined {
    const { name, settings } = this.#context;
    const concurrency = mostInFlight(settings);
    // A probe needs no free place, since the calls that hang in them are the outage.
    if (role !== 'probe' && this.inFlight(now) >= concurrency) {
      this.#full ??= new CircuitBusyError(name, `limit.concurrency (${concurrency}) is reached`);
      return this.#full;
    }
    return this.quotas && this.#overQuota(this.quotas, request, now);
  }

  /** Hears that a live call has met `refusal` as it came. If that is a rule's, waiting work leaves more room from now on. */
  missed(request: Request, refusal: Refusal, now: number): void {
    if (refusal === this.#strictest?.refusal) for (const quota of this.quotas ?? []) quota.missed(request, now);
  }

  /** The rule that is holding back a call, or that has no room for one of the least cost. */
  reachedRate(now: number): RateLimit | undefined {
    const holding = this.#quotaFreeAt > now ? this.#strictest : undefined;
    return (this.quotas?.find((quota) => quota.freeAt({}, now) > now) ?? holding)?.rule;
  }

  nextChance(now: number): number {
    // Counting them forgets the overstays that are over, whose time would wake the waiters again and again.
    this.inFlight(now);
    return Math.min(this.#quotaFreeAt > now ? this.#quotaFreeAt : Infinity, this.#overstays?.first?.until ?? Infinity);
  }

  started(place: Place, now: number): void {
    this.#running++;
    if (this.quotas) for (const quota of this.quotas) quota.started(place.request, now);
  }

  ended(place: Place): void {
    this.#running--;
    if (!place.hasOpenBody || !this.coversBodies) return;
    this.#bodies ??= new Set();
    this.#bodies.add(place.order);
  }

  bodyEnded(place: Place): void {
    this.#bodies?.delete(place.order);
  }

  /** Gives back the quota of a call that was never made. */
  refund({ request, admittedAt }: Place): void {
    for (const quota of this.quotas ?? []) quota.refund(request, admittedAt);
  }

  /** Keeps a place for a call that has left, but whose work goes on. */
  overstay({ role }: Place): Overstay | undefined {
    if (role === 'part' || role === 'check') return undefined;
    const overstay = { until: this.#context.clock.now() + LONGEST_OVERSTAY, previous: undefined, next: undefined };
    this.#overstays ??= new LinkedList();
    this.#overstays.push(overstay);
    return overstay;
  }

  endOverstay(overstay: Overstay | undefined): void {
    if (overstay) this.#overstays?.remove(overstay);
  }

  /** Follows a change of the settings. */
  reconfigure(): void {
    const context = this.#context;
    const before = this.quotas ?? [];
    this.quotas = context.settings.limit.rate?.map((rule) => {
      const alike = before.filter((quota) => quota.rule.unit === rule.unit);
      const same = alike.find((quota) => quota.rule.per === rule.per && quota.rule.shared === rule.shared);
      return same?.change(rule) ?? new Quota(context, rule, alike.sort((a, b) => b.rule.per - a.rule.per)[0]);
    });
    for (const quota of before) if (!this.quotas?.includes(quota)) void quota.link?.leave();
    this.#full = this.#strictest = undefined;
  }

  /** The refusal of the rule that holds the call back longest, if any does. */
  #overQuota(quotas: readonly Quota[], request: Request, now: number): CircuitBusyError | undefined {
    let strictest: Quota | undefined;
    let freeAt = now;
    for (const quota of quotas) {
      const at = quota.freeAt(request, now);
      if (at <= freeAt) continue;
      strictest = quota;
      freeAt = at;
    }
    if (!strictest) return undefined;
    this.#strictest = strictest;
    if (this.#quotaFreeAt <= now || freeAt < this.#quotaFreeAt) this.#quotaFreeAt = freeAt;
    for (const quota of quotas) quota.refused(request, now);
    return strictest.refusal;
  }
}
