import type { RateLimit, RateLink, RateOwner, SharedRateStatus } from '../../fleet/rate-link.js';
import type { Clock } from '../../support/clock.js';
import { RateUse } from '../../support/rate-use.js';
import { CircuitBusyError } from '../errors.js';
import { type GateContext, isLive, type Request } from './gate.js';

/** A shared rate counts a call for a little longer than its period, since calls differ in how soon they leave their process. */
const SHARED_PERIOD = 1.01;

/** One rule of `limit.rate`, and how much of it is used. */
export interface RateSnapshot {
  /** What the rule counts. */
  readonly unit: 'calls' | 'cost';
  /** How much it allows in a period. */
  readonly limit: number;
  /** The period's length. */
  readonly per: number;
  /** How much this process has used in the last period. */
  readonly used: number;
  /** How the fleet stands, if the rule is shared through a store. */
  readonly shared: SharedRateStatus | undefined;
}

export interface QuotaContext extends GateContext {
  /** A call that was refused may now be admitted. */
  wake(): void;
}

/** Counts this process's calls against one rule of `limit.rate`. */
export class Quota implements RateOwner {
  readonly name: string;
  readonly clock: Clock;
  readonly use: RateUse;
  rule: RateLimit;
  /** It decides in place of the rule's limit, if the rule is shared. */
  readonly link: RateLink | undefined;
  readonly #context: QuotaContext;
  #refusal: CircuitBusyError | undefined;

  /** The calls that an `earlier` rule has counted go on counting. */
  constructor(context: QuotaContext, rule: RateLimit, earlier?: Quota) {
    this.name = context.name;
    this.clock = context.clock;
    const { store } = context.settings;
    const period = rule.shared && store?.shareRate ? rule.per * SHARED_PERIOD : rule.per;
    this.use = new RateUse(period, earlier?.use);
    this.rule = rule;
    this.#context = context;
    this.link = rule.shared ? store?.shareRate?.(this) : undefined;
  }

  get refusal(): CircuitBusyError {
    if (this.#refusal) return this.#refusal;
    const { unit, limit, per } = this.rule;
    const rule = `limit.rate (${unit === 'cost' ? 'a cost of ' : ''}${limit} in ${per} ms)`;
    const why = this.link ? `this process's part of the shared ${rule} has no room for the call` : `${rule} is reached`;
    this.#refusal = new CircuitBusyError(this.name, why);
    return this.#refusal;
  }

  /** Takes a rule that differs from the present one only in its limit. */
  change(rule: RateLimit): this {
    this.rule = rule;
    this.#refusal = undefined;
    return this;
  }

  freeAt(request: Request, now: number): number {
    const cost = this.#costOf(request);
    if (cost === 0) return now;
    if (this.link) return this.link.freeAt(cost, goesFirst(request), now);
    const { limit } = this.rule;
    return this.use.freeAt(cost, limit, goesFirst(request) ? 0 : this.use.keptOf(limit, now), now);
  }

  /** Hears that this rule or another has refused a call. */
  refused(request: Request, now: number): void {
    this.link?.refused(this.#costOf(request), this.freeAt(request, now) > now, goesFirst(request), now);
  }

  /** Hears, once for each call, that it was not admitted when it came. */
  missed(request: Request, now: number): void {
    if (goesFirst(request) && this.freeAt(request, now) > now)
      this.use.miss(this.#costOf(request), this.rule.limit, now);
  }

  started(request: Request, now: number): void {
    this.use.add(this.#costOf(request), goesFirst(request), now);
    this.link?.started(goesFirst(request), now);
  }

  refund(request: Request, startedAt: number): void {
    this.use.remove(this.#costOf(request), startedAt);
  }

  wake(): void {
    this.#context.wake();
  }

  snapshot(now: number): RateSnapshot {
    const { unit, limit, per } = this.rule;
    return { unit, limit, per, used: this.use.all.used(now), shared: this.link?.status(now) };
  }

  /** `configure` may lower the limit under the cost of a call that is waiting. That call then takes a whole period's. */
  #costOf({ cost = 1 }: Request): number {
    return this.rule.unit === 'cost' ? Math.min(cost, this.rule.limit) : 1;
  }
}

/** A backlog's send is stored if it is refused, so it needs no room to be kept for it. */
function goesFirst(request: Request): boolean {
  return isLive(request) && !request.isDeferrable;
}
