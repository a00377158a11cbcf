// What an attempt means, and who hears of it. `settle.ts` gathers the facts, calls `assess` once, and hands the result
// round. The end of a body is assessed in the same way. Nothing changes an assessment afterwards.
//
//   what happened                               verdict     blame     who knows
//   a 503 from one host, while another serves   failure     host      `unserved` in hosts/pool.ts
//   a timeout while this process stood still    failure     us        `timedOutInStall` in settle.ts
//   a 429 in a ramp                             throttled   load      `isOverload` in pacer/pacer.ts
//   a body that breaks off                      failure     service   `settleBody` in settle.ts; `host` if another serves
//   a replayed entry that keeps failing         failure     entry     `presumedBlameOf` in backlog/policy/failed-attempt.ts
//
// Something _fails alone_ if it fails while others of its kind succeed. That is what moves the blame from the service
// to a host (hosts/pool.ts) or an operation (gates/failing-operation.ts), and what lets a backlog give up on an entry
// (backlog/policy/failed-attempt.ts).
import type { FailureSummary, Judgement } from '../breaker/verdict.js';

/** Whom an attempt's verdict is about. A success is about the service. */
export type Blame = 'service' | 'load' | 'host' | 'tier' | 'operation' | 'entry' | 'us';

type Hearer = 'breaker' | 'pacer' | 'hosts' | 'operations' | 'backlog';

/**
 * Who counts a verdict with each blame. The others only free what the attempt held. The caller, the totals and the
 * `call` event get every verdict, and so does a refused operation for its own probe.
 *
 * There are two exceptions. A host that could not be reached counts that whatever the blame. And of a body that breaks
 * off, only the breaker and the hosts can hear, since the others took the start of the answer as its end.
 */
// biome-ignore format: it is a table
export const HEARS: Readonly<Record<Blame, Readonly<Record<Hearer, boolean>>>> = {
  /** Nothing narrower explains it. */
  service:   { breaker: true,  pacer: true,  hosts: true,  operations: true,  backlog: true },
  /** The service is up, and wants fewer calls. The pacer slows down, and keeps to any `Retry-After`. */
  load:      { breaker: false, pacer: true,  hosts: true,  operations: false, backlog: false },
  /** One host fails alone. A bad operation or entry fails on each host in turn, so those count it too. */
  host:      { breaker: false, pacer: false, hosts: true,  operations: true,  backlog: true },
  /** The main hosts fail some calls, and a standby could serve. That is no outage, but it may be an overload. */
  tier:      { breaker: false, pacer: true,  hosts: true,  operations: true,  backlog: true },
  /** The call's operation is known to fail alone. */
  operation: { breaker: false, pacer: false, hosts: false, operations: true,  backlog: false },
  /** The call's own work may be bad: a backlog's entry has failed before, or the classifier ignores the outcome. */
  entry:     { breaker: false, pacer: false, hosts: false, operations: false, backlog: true },
  /** This process stood still or lacked a resource, or another circuit refused the call. */
  us:        { breaker: false, pacer: false, hosts: false, operations: false, backlog: false },
};

/** What the hosts say of a failure at one of them. */
export type Fault = Extract<Blame, 'host' | 'tier' | 'service'>;

/** What the maker of a call blames a failure on, unless the circuit knows better. */
export type PresumedBlame = Extract<Blame, 'service' | 'entry'>;

/** What is known as an attempt or its body ends. A fact that is left out is false. */
export interface Facts {
  /** What the classifier made of the outcome. */
  readonly judgement: Judgement;
  readonly latency: number;
  readonly presumedBlame: PresumedBlame;
  /** It is there if the call failed or was throttled. */
  readonly failure?: FailureSummary | undefined;
  /** The call timed out in a stall of this process, lacked a local resource, or was refused by another circuit. */
  readonly isOurTrouble?: boolean;
  /** The pacer takes it for a sign of too many calls: a 429, or a 503 while it presses on a service that is up. */
  readonly isOverload?: boolean;
  /** Its operation is refused, or must leave a half-open circuit's probes to other operations. */
  readonly isOperationFailing?: boolean;
}

/** A classifier's judgement, with whom it is about and how long the call took. */
export interface Assessment extends Judgement {
  readonly blame: Blame;
  readonly latency: number;
  readonly failure: FailureSummary | undefined;
}

export function assess(facts: Facts, fault?: Fault): Assessment {
  const { verdict, retryAfter, trip, isDeclined } = facts.judgement;
  const { latency, failure } = facts;
  return { verdict, blame: blameOf(facts, fault), latency, retryAfter, trip, isDeclined, failure };
}

/** The first rule that applies decides. */
export function blameOf(facts: Facts, fault: Fault = 'service'): Blame {
  const { verdict, trip } = facts.judgement;
  // A classifier that says `trip` knows that there is an outage. The only question is where.
  if (verdict === 'success' || trip || fault === 'host') return fault;
  if (facts.isOurTrouble) return 'us';
  if (facts.isOverload) return 'load';
  // A probe that is told to wait, with no good probe before it, shows that the service is not back yet.
  if (verdict === 'throttled') return fault;
  if (facts.isOperationFailing) return 'operation';
  // What the classifier ignores is the call's own matter, such as a bad URL or an abort.
  return facts.presumedBlame === 'entry' || verdict === 'ignore' ? 'entry' : fault;
}
