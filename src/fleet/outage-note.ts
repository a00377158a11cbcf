// Format 1 of the document has no field for an outage's cause or for the time of its last failure, and release 0.1.0
// takes any new field for damage. So they are stored as a note after the state's reason:
//
//   a probe failed [outage since 2027-01-01T04:00:00.000Z: 5 failures in a row] [failed at 2027-01-01T04:02:10.000Z]
//
// The note is written atomically with the state, and costs no request. Release 0.1.0 shows it as part of the reason.
// The first opening needs no word of its outage, since its own reason and time are the outage's.
// When a process of 0.1.0 writes a state of its own, that has no note, so a note never outlives its outage.
import { CLASSIFIED_AS_OUTAGE } from '../breaker/probes.js';
import type { Cause, State } from '../breaker/state.js';
import type { FailureSummary, LastFailure } from '../breaker/verdict.js';

const NOTED = /^(.*?)(?: \[outage since (\S+): (.*?)\])?(?: \[failed at (\S+)\])?$/s;

/** The reasons for which release 0.1.0 may open a circuit that was half-open. */
const REOPENING = new RegExp(`^(a probe |the health check |${CLASSIFIED_AS_OUTAGE}$)`);

interface Noted<Kind extends State, Failure> {
  readonly state: Kind;
  readonly failure: Failure | undefined;
}

/** A state and its failure as they are stored. */
export function withNote({
  state: { outage, ...state },
  failure,
}: Noted<State, LastFailure>): Noted<State, FailureSummary> {
  let { reason } = state;
  if (outage && !tripOf(state)) reason += ` [outage since ${toText(outage.since)}: ${outage.reason}]`;
  if (state.kind !== 'closed' && failure?.at !== undefined) reason += ` [failed at ${toText(failure.at)}]`;
  return { state: { ...state, reason }, failure: failure?.summary };
}

/** The reverse of `withNote`. */
export function withoutNote<Kind extends State>({
  state,
  failure,
}: Noted<Kind, FailureSummary>): Noted<Kind, LastFailure> {
  const [, reason = state.reason, start, cause = '', failedAt] = NOTED.exec(state.reason) ?? [];
  const since = toTime(start);
  const outage = since === undefined ? tripOf({ ...state, reason }) : { reason: cause, since };
  return {
    state: outage ? { ...state, reason, outage } : { ...state, reason },
    failure: failure && { summary: failure, at: toTime(failedAt) },
  };
}

/**
 * Gives `next` the outage of the `known` state, if a process of 0.1.0 has dropped the note. A second failed probe that
 * this process did not see could as well be a closing and a new outage, so then the outage stays unknown.
 */
export function withOutageOf(known: State, next: State): State {
  if (next.kind === 'closed' || next.outage || !known.outage) return next;
  const isNextOpening = next.openings === known.openings + 1 && next.reason !== CLASSIFIED_AS_OUTAGE;
  return next.epoch === known.epoch || isNextOpening ? { ...next, outage: known.outage } : next;
}

/** The outage of a state that has no note, if that state is certain to be its start. */
function tripOf({ kind, reason, since, openings }: State): Cause | undefined {
  return kind === 'open' && (openings === 1 || !REOPENING.test(reason)) ? { reason, since } : undefined;
}

function toText(time: number): string {
  return new Date(time).toJSON();
}

function toTime(text: string | undefined): number | undefined {
  const time = Date.parse(text ?? '');
  return Number.isNaN(time) ? undefined : time;
}
