import { type Link, LinkedList } from '../../support/linked-list.js';
import { CircuitBusyError } from '../errors.js';
import { mostInFlight } from '../settings.js';
import type { Gate, GateContext, Place, Request, Role } from './gate.js';

/** How long a call that was given up on, but goes on running, keeps its place. */
const LONGEST_OVERSTAY = 30_000;

/** The place of a call that ignores its aborted signal. */
export interface Overstay extends Link<Overstay> {
  readonly until: number;
}

/** Counts the calls in flight against `limit.concurrency`, and their starts against `limit.rate`. */
export class Limit implements Gate {
  readonly #context: GateContext;
  /** Calls that somebody is still waiting for. */
  #running = 0;
  /** The orders of the calls that have been answered, and keep their place until their body ends. */
  #bodies: Set<number> | undefined;
  #overstays: LinkedList<Overstay> | undefined;
  /** When the latest calls started, as a ring; the oldest is at `#oldestStart`. */
  #starts: number[] | undefined;
  #oldestStart = 0;
  #full: CircuitBusyError | undefined;
  #overQuota: CircuitBusyError | undefined;

  constructor(context: GateContext) {
    this.#context = context;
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

  refusal(_request: Request, role: Role, now: number): CircuitBusyError | undefined {
    const { name, settings } = this.#context;
    const { rate } = settings.limit;
    const concurrency = mostInFlight(settings);
    // A probe needs no free place, since the calls that hang in them are the outage.
    if (role !== 'probe' && this.inFlight(now) >= concurrency) {
      this.#full ??= new CircuitBusyError(name, `limit.concurrency (${concurrency}) is reached`);
      return this.#full;
    }
    if (rate && now < this.#quotaFreeAt()) {
      this.#overQuota ??= new CircuitBusyError(name, `limit.rate (${rate.calls} in ${rate.per} ms) is reached`);
      return this.#overQuota;
    }
    return undefined;
  }

  nextChance(now: number): number {
    const freeAt = this.#quotaFreeAt();
    // Counting them forgets the overstays that are over, whose time would wake the waiters again and again.
    this.inFlight(now);
    return freeAt > now ? freeAt : (this.#overstays?.first?.until ?? Infinity);
  }

  started(_place: Place, now: number): void {
    this.#running++;
    const { rate } = this.#context.settings.limit;
    if (!rate) return;
    this.#starts ??= [];
    if (this.#starts.length < rate.calls) {
      this.#starts.push(now);
    } else {
      this.#starts[this.#oldestStart] = now;
      this.#oldestStart = (this.#oldestStart + 1) % rate.calls;
    }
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
  refund({ admittedAt }: Place): void {
    const starts = this.#starts;
    if (!starts?.includes(admittedAt)) return;
    this.#starts = starts.slice(this.#oldestStart).concat(starts.slice(0, this.#oldestStart));
    this.#starts.splice(this.#starts.lastIndexOf(admittedAt), 1);
    this.#oldestStart = 0;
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
    const { rate } = this.#context.settings.limit;
    const starts = this.#starts?.sort((a, b) => a - b);
    this.#starts = rate && starts?.slice(-rate.calls);
    this.#oldestStart = 0;
    this.#full = undefined;
    this.#overQuota = undefined;
  }

  #quotaFreeAt(): number {
    const { rate } = this.#context.settings.limit;
    if (!rate || !this.#starts || this.#starts.length < rate.calls) return -Infinity;
    return (this.#starts[this.#oldestStart] as number) + rate.per;
  }
}
