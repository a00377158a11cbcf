// Everyone who waits at one circuit, for any of its gates, and the one timer that wakes them. They are served in this order:
//
//   live        live calls. They wait for a place or for a probe in flight, but not for an outage to end
//   set aside   calls with `wait` that a gate has singled out, as for a refused operation. Each kind has a line of its own
//   patient     the other calls with `wait`, and the replays
//   watchers    callers of `whenAdmitting`, who take no place
//
// Each waiter goes on from a promise of its own, and so keeps its async context.
import { onAbort } from '../support/abort.js';
import { Alarm } from '../support/alarm.js';
import { type Link, LinkedList } from '../support/linked-list.js';
import { presenceOn, requestEnded } from '../support/presence.js';
import { CircuitBusyError, type Refusal } from './errors.js';
import { type Decision, type GateContext, Place, type Request, signalForWait } from './gates/gate.js';
import type { Gates } from './gates/gates.js';

/** The most callers of `wait` and `whenAdmitting` at once. */
export const MOST_WAITERS = 100_000;

/** How far ahead a timer is set that has only to keep the process alive. */
const A_DAY = 86_400_000;

export interface QueueOwner extends GateContext {
  refuse(refusal: Refusal): Refusal;
  checkHealth(now: number): Promise<void>;
}

type Line = LinkedList<Waiter>;

interface Waiter extends Link<Waiter> {
  readonly request: Request;
  line: Line;
  /** A watcher is given nothing. */
  resolve(decision?: Decision): void;
  reject(error: unknown): void;
}

export class Queue {
  size = 0;
  readonly #gates: Gates;
  readonly #owner: QueueOwner;
  readonly #live: Line = new LinkedList();
  readonly #setAside = new Map<object, Line>();
  readonly #patient: Line = new LinkedList();
  readonly #watchers: Line = new LinkedList();
  readonly #alarm: Alarm;
  #inBackground = 0;
  #isServing = false;
  #isServingDue = false;

  constructor(gates: Gates, owner: QueueOwner) {
    this.#gates = gates;
    this.#owner = owner;
    this.#alarm = new Alarm(owner.clock, () => this.serve());
  }

  /** How many wait, without the replays, which have nobody behind them who wants an answer. */
  get callers(): number {
    return this.size - this.#inBackground;
  }

  /** Whether a call waits that any new call would overtake. */
  get isAnyInLine(): boolean {
    return this.#live.size + this.#patient.size > 0;
  }

  get hasCallersInLine(): boolean {
    return this.#live.size + this.#patient.size + this.#watchers.size > this.#inBackground;
  }

  /** Gives nothing if the call may not wait. `refusal` is what it gets in place of a wait. */
  joinLive(request: Request, refusal: Refusal, now: number): Promise<Decision> | undefined {
    const { settings } = this.#owner;
    const { pacer } = this.#gates;
    if (this.#live.size < settings.limit.waiting && isForLackOfPlace(refusal)) return this.#join(this.#live, request);

    const mayWait = pacer.isBrief(refusal) || this.#awaitsProbe(refusal, now);
    if (!mayWait || request.isDeferrable || this.#live.size >= MOST_WAITERS) return undefined;
    const hasStandIn = Boolean(request.fallback ?? request.stale?.recall);
    const longest = Math.min(
      pacer.model.liveWait.longest(hasStandIn, now),
      (request.timeout ?? settings.timeout) || Infinity,
    );
    return this.#join(this.#live, request, longest, () => this.#liveRanOut());
  }

  joinPatient(request: Request): Decision | Promise<Decision> {
    const tooMany = request.isBackground ? undefined : this.#refusalIfFull();
    if (tooMany) return this.#owner.refuse(tooMany);
    const wait = typeof request.wait === 'number' ? request.wait : Infinity;
    return this.#join(this.#patient, request, wait, () => this.#whyOverdue(request));
  }

  async watch(request: Request): Promise<void> {
    const tooMany = this.#refusalIfFull();
    if (tooMany) throw tooMany;
    await this.#join(this.#watchers, request);
  }

  /** Gives waiting callers the places that are free, or the news that the circuit has opened. */
  serve(): void {
    // A listener that hears of a waiter's refusal may change the circuit, and so call this again from inside.
    this.#isServingDue = true;
    if (this.#isServing) return;
    const gates = this.#gates;
    const now = this.#owner.clock.now();
    this.#isServing = true;
    // Listeners hear of what time has changed first. One that sent a waiter away in mid-decision would strand its place.
    gates.breaker.refresh(now);
    while (this.#isServingDue) {
      this.#isServingDue = false;
      this.#serveEachLine(now);
    }
    this.#isServing = false;

    if (this.size === 0) {
      this.#alarm.clear();
      return;
    }
    this.#alarm.keepAlive(this.callers > 0);
    const { probeDueBy } = gates;
    const nextChance = Math.min(gates.nextChance(now), probeDueBy > now ? probeDueBy : Infinity);
    this.#alarm.set(Math.min(nextChance, this.callers > this.#live.size ? now + A_DAY : Infinity), now);
    if (gates.breaker.isCheckDue(now)) void this.#owner.checkHealth(now);
  }

  rejectAll(error: unknown): void {
    for (const line of [this.#live, ...this.#setAside.values(), this.#patient, this.#watchers]) {
      while (line.first) line.first.reject(error);
    }
    this.serve();
  }

  /** Live calls go first, unless the patient ones would starve. */
  #serveEachLine(now: number): void {
    const { breaker, limit, pacer } = this.#gates;
    if (pacer.model.owesTurn) this.#serveWaitingWork(now);
    for (let waiter = firstOf(this.#live); waiter; waiter = firstOf(this.#live)) {
      const decision = this.#decide(waiter, now);
      if (decision instanceof Place) waiter.resolve(decision);
      else if (isForLackOfPlace(decision) || this.#awaitsProbe(decision, now)) break;
      else waiter.resolve(this.#owner.refuse(decision));
    }
    if (this.#live.size > 0) {
      if (this.#patient.size > 0) pacer.model.passOver(now);
      return;
    }
    this.#serveWaitingWork(now);
    for (let waiter = firstOf(this.#watchers); waiter; waiter = firstOf(this.#watchers)) {
      const { request } = waiter;
      const role = breaker.roleOf(request, now);
      if (breaker.refusal(request, role) || !pacer.hasRoom(now) || limit.refusal(request, role, now)) break;
      waiter.resolve();
    }
  }

  #serveWaitingWork(now: number): void {
    for (const [kind, line] of this.#setAside) {
      while (this.#admitFirst(line, now));
      if (line.size === 0) this.#setAside.delete(kind);
    }
    while (this.#admitFirst(this.#patient, now) || this.#setFirstAside(now));
  }

  #admitFirst(line: Line, now: number): boolean {
    const waiter = firstOf(line);
    const decision = waiter && this.#decide(waiter, now);
    if (decision instanceof Place) waiter?.resolve(decision);
    return decision instanceof Place;
  }

  /** A call that a gate has singled out must not hold up those behind it. */
  #setFirstAside(now: number): boolean {
    const waiter = this.#patient.first;
    const kind = waiter && this.#gates.singlesOut(waiter.request, now);
    if (!kind) return false;
    this.#patient.remove(waiter);
    waiter.line = this.#setAside.get(kind) ?? new LinkedList();
    waiter.line.push(waiter);
    this.#setAside.set(kind, waiter.line);
    return true;
  }

  #decide({ request }: Waiter, now: number): Decision {
    return this.#gates.decide(request, this.#gates.breaker.roleOf(request, now), now);
  }

  /** `whenOverdue` gives the refusal for a caller that has waited for `wait` milliseconds. */
  #join(line: Line, request: Request, wait = Infinity, whenOverdue?: () => Refusal): Promise<Decision> {
    const { clock } = this.#owner;
    const signal = signalForWait(request);
    let given: Decision | undefined;
    let alarm: Alarm | undefined;
    let waiter!: Waiter;

    const leave = (): boolean => {
      if (!waiter.line.remove(waiter)) return false;
      this.size--;
      if (request.isBackground) this.#inBackground--;
      alarm?.clear();
      stopWatching?.();
      return true;
    };
    const giveUp = (reason: unknown): void => {
      waiter.reject(reason);
      // In workerd, a place may have been given to a waiter whose request had ended.
      if (given instanceof Place) this.#gates.withdraw(given, clock.now());
      this.serve();
    };
    const stopWatching = signal && onAbort(signal, () => giveUp(signal.reason));
    // Each heartbeat serves the queue, since the timer that wakes it may have ended with another request.
    const presence = presenceOn(clock, () => giveUp(requestEnded()))?.claim(() => this.serve());

    const answer = new Promise<Decision>((resolve, reject) => {
      waiter = {
        request,
        line,
        resolve(decision) {
          if (!leave()) return;
          given = decision;
          resolve(decision as Decision);
        },
        reject: (error) => leave() && reject(error),
        previous: undefined,
        next: undefined,
      };
      if (wait === Infinity || !whenOverdue) return;
      alarm = new Alarm(clock, () => {
        // The caller leaves first, since listeners hear of its refusal, and may have the queue served.
        leave();
        resolve(this.#owner.refuse(whenOverdue()));
        this.serve();
      });
      const now = clock.now();
      alarm.set(now + wait, now);
    });
    line.push(waiter);
    this.size++;
    if (request.isBackground) this.#inBackground++;
    this.serve();
    return presence ? answer.finally(() => presence.leave()) : answer;
  }

  #refusalIfFull(): CircuitBusyError | undefined {
    if (this.callers - this.#live.size < MOST_WAITERS) return undefined;
    return new CircuitBusyError(this.#owner.name, `${MOST_WAITERS} callers are waiting already`);
  }

  /** Whether the breaker has refused a call only because its probes are not back yet. */
  #awaitsProbe(refusal: Refusal, now: number): boolean {
    return now < this.#gates.probeDueBy && refusal === this.#gates.breaker.error();
  }

  /** The circuit may have closed during the wait, so the refusal is that of its state now. */
  #liveRanOut(): Refusal {
    const { breaker, pacer } = this.#gates;
    if (breaker.visible !== 'closed') return breaker.error();
    pacer.model.liveWait.ranOut(this.#owner.clock.now());
    return pacer.briefRefusal;
  }

  #whyOverdue(request: Request): Refusal {
    const { breaker, operations } = this.#gates;
    const { clock, name } = this.#owner;
    if (breaker.visible !== 'closed') return breaker.error();
    const ofOperation = operations?.refusal(request, 'call', clock.now());
    return ofOperation ?? new CircuitBusyError(name, `no place came free within ${request.wait} ms`);
  }
}

function isForLackOfPlace(refusal: Refusal): boolean {
  return refusal instanceof CircuitBusyError && refusal.retryAfter === 0;
}

/** An abort may not have reached a waiter yet, if a call that shares its signal has just freed a place. */
function firstOf(line: Line): Waiter | undefined {
  for (let waiter = line.first; waiter; waiter = line.first) {
    const signal = signalForWait(waiter.request);
    if (!signal?.aborted) return waiter;
    waiter.reject(signal.reason);
  }
  return undefined;
}
