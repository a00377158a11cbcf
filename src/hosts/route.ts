import { isUnserved, type Judgement } from '../breaker/verdict.js';
import type { Action, CallContext } from '../circuit/context.js';
import type { Route, RoutedAttempt, RoutedCircuit } from '../circuit/host-link.js';
import { type Fault, HEARS } from '../circuit/verdict.js';
import { answerOf } from '../http/answer.js';
import { discardResponse } from '../http/discard.js';
import { summarize } from '../http/failure-summary.js';
import { type Outcome, unwrap } from '../http/outcome.js';
import type { Host, HostChange } from './host.js';
import { MAIN_HOSTS_TRIED, type Pool, type Visit } from './pool.js';
import { neverReached, spentItsBody } from './unsent.js';

/** The most hosts that one attempt goes to. The last may be a standby. */
const MOST_VISITS = MAIN_HOSTS_TRIED + 1;

/** The same for a probe of the circuit. The next probe goes on from there. */
const MOST_VISITS_OF_PROBE = 20;

/**
 * Takes one attempt to a host, and tells the pool how it went. If the request was never sent, the attempt goes on to
 * another host. It keeps its place meanwhile, so it cannot be refused, and the circuit hears only how it ends.
 */
export class AttemptRoute implements Route {
  used: Host[] = [];
  readonly #pool: Pool;
  readonly #circuit: RoutedCircuit;
  readonly #attempt: RoutedAttempt;
  #visit: Visit | undefined;
  #visits = 0;
  #startedAt = 0;
  #hasEnded = false;
  /** Whose fault it was, if the present visit has ended in a failure. */
  #fault: Fault | undefined;
  /** Whether the visit's success waits for the end of its body. */
  #isHeldBack = false;

  constructor(pool: Pool, circuit: RoutedCircuit, attempt: RoutedAttempt) {
    this.#pool = pool;
    this.#circuit = circuit;
    this.#attempt = attempt;
  }

  get host(): string {
    this.#visit ??= this.#startVisit();
    return this.#visit.host.name;
  }

  withFailover(action: Action<unknown>): Action<unknown> {
    return (context) => this.#run(action, context);
  }

  ended(outcome: Outcome, judgement: Judgement, isHeard: boolean, now: number): Fault | undefined {
    if (this.#visit) this.#endVisit(this.#visit, outcome, judgement, isHeard, now);
    return this.#fault;
  }

  bodyEnded(judgement: Judgement, isHeard: boolean, now: number): Fault | undefined {
    const visit = this.#visit;
    if (!visit || !isHeard) return undefined;
    if (judgement.verdict === 'failure') return this.#reportUnserved(visit, judgement, now);
    if (this.#isHeldBack) this.#reportServed(visit, false, now);
    return undefined;
  }

  async #run(action: Action<unknown>, context: CallContext): Promise<unknown> {
    for (;;) {
      let outcome: Outcome;
      try {
        outcome = { value: await action(context) };
      } catch (error) {
        outcome = { error };
      }
      if (!this.#failOver(outcome)) return unwrap(outcome);
    }
  }

  /** Readies the attempt for another host, if it should go to one. */
  #failOver(outcome: Outcome): boolean {
    const attempt = this.#attempt;
    const visit = this.#visit;
    if (!visit || attempt.place.isOver || this.#circuit.isDisposed) return false;
    // A health check does no work, so it can be repeated whatever became of it.
    const { isHealthCheck } = attempt.place.request;
    if (!isHealthCheck && (this.#mayHaveReached(visit, outcome) || spentItsBody(outcome))) return false;
    const judgement = attempt.judge(outcome);
    if (judgement.verdict !== 'failure') return false;

    this.#endVisit(visit, outcome, judgement, HEARS[attempt.place.presumedBlame].hosts, this.#circuit.clock.now());
    const mayGoOn = this.#attempt.isProbing
      ? this.#fault === 'host' && (isHealthCheck || this.#visits < MOST_VISITS_OF_PROBE)
      : this.#visits < Math.min(this.#pool.size, MOST_VISITS);
    if (!mayGoOn) return false;
    discardResponse(outcome.value);
    this.#visit = undefined;
    this.#hasEnded = false;
    this.#fault = undefined;
    attempt.isSent = undefined;
    attempt.restartTimeout();
    return true;
  }

  #startVisit(): Visit {
    const { clock } = this.#circuit;
    const now = clock.now();
    const visit = this.#pool.pick(this.used, this.#attempt.isProbing, clock, now);
    // An action may first read its host after it has timed out. Nothing would end that visit.
    if (this.#attempt.place.isOver) return visit;
    this.used.push(visit.host);
    this.#visits++;
    this.#startedAt = now;
    visit.host.load.start(now);
    visit.tier.start(now);
    return visit;
  }

  /** Only the first call for a visit counts. */
  #endVisit(visit: Visit, outcome: Outcome, judgement: Judgement, isHeard: boolean, now: number): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    const attempt = this.#attempt;
    const isSuccess = judgement.verdict === 'success' && !judgement.trip;
    // The attempt's own duration leaves out a wait for something other than the host, such as an upload.
    const duration = Math.min(now - this.#startedAt, attempt.duration(now));
    // A host that answers every call with a quick 404 is up, but must not attract calls by its speed.
    const answer = answerOf(outcome);
    const isTimed = isSuccess && (answer?.status ?? 0) < 400;
    visit.host.load.end(duration, isSuccess, isTimed, now);
    visit.tier.end(duration, isSuccess, isTimed, now);
    if (isSuccess) {
      const isUseful = answer ? answer.status < 300 || answer.status === 304 : !('error' in outcome);
      visit.host.load.answered(isUseful);
      visit.tier.load.answered(isUseful);
    }

    // As in a circuit, a host that breaks off every body must not be credited with a success for each. Probes don't wait.
    this.#isHeldBack = isSuccess && attempt.hasBody && !attempt.isProbing && !visit.host.isEjected;
    if (isSuccess && !this.#isHeldBack) this.#reportServed(visit, this.#attempt.isProbing, now);
    const isBad = isUnserved(judgement) || judgement.trip === true;
    // Whatever else is to blame, a host that could not be reached has failed.
    if (!isBad || (!isHeard && this.#mayHaveReached(visit, outcome))) return;
    if (judgement.verdict === 'failure') visit.host.noteFailure(summarize(outcome), duration);
    this.#fault = this.#reportUnserved(visit, judgement, now);
  }

  #reportServed(visit: Visit, isProbe: boolean, now: number): void {
    this.#pool.served(visit, isProbe, now);
    this.#announceChanges();
  }

  #reportUnserved(visit: Visit, judgement: Judgement, now: number): Fault {
    const fault = this.#pool.unserved(visit, judgement, this.#attempt.isProbing, this.#circuit.clock, now);
    this.#announceChanges();
    return fault;
  }

  #announceChanges(): void {
    const { changes } = this.#pool;
    while (changes.length > 0) this.#circuit.events.emit('host', changes.shift() as HostChange);
  }

  #mayHaveReached({ host }: Visit, outcome: Outcome): boolean {
    return this.#attempt.isSent ?? !neverReached(host.name, outcome);
  }
}
