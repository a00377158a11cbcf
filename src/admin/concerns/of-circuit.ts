// What needs a look in a circuit. It goes by what callers get, and not only by the state.
import { CircuitContract } from '../../circuit/contract.js';
import type { Circuit, CircuitSnapshot } from '../../index.js';
import { isInOutage } from '../circuits/seen.js';
import type { Concern } from '../views.js';
import { count, failureInWords, figure } from '../wording.js';
import { concernsAbout, type Finding, failing, firstFew, PARTS_NAMED, warning } from './concern.js';
import { hostFinding } from './of-host.js';
import { type RecentCalls, recentCallsOf } from './recent-calls.js';

/** So many failures in a row are a concern until a call succeeds. Fewer do where none has succeeded for `quietFor`. */
const STREAK = { busy: 3, quiet: 2, quietFor: 60_000 };

/** A refusal or a throttled call is remembered for so many milliseconds, so that rare ones give one steady concern. */
const REMEMBERED_FOR = 10_000;

export function circuitConcerns(circuit: Circuit, snapshot: CircuitSnapshot): Concern[] {
  const { name, state, reason, hold, outage, lastFailure, fleet, refusedOperations: operations, hosts = [] } = snapshot;
  if (new CircuitContract(circuit).standing.isDisposed) return concernsAbout(name, [warning('disposed', 'disposed')]);
  const isDown = isInOutage(snapshot);
  const isServing = state === 'closed' && !isDown;
  const recent = recentCallsOf(circuit);
  const cause = lastFailure && failureInWords(lastFailure);
  // Where all hosts fail, or there is only one, the circuit's own concern says so.
  const ofHosts = hosts
    .flatMap((host) => hostFinding(host) ?? [])
    .filter(({ kind }) => kind !== 'host-failing' || (!isDown && hosts.length > 1));
  const refused = operations?.slice(0, PARTS_NAMED).map(({ operation }) => operation);
  return concernsAbout(name, [
    hold && warning('held', `held ${state}`, reason),
    isDown && !hold && failing('outage', 'in an outage', cause ?? outage?.reason),
    isDown && hold && state === 'closed' && warning('outage', 'failing beneath the hold', cause),
    isServing && ofFailures(snapshot, recent, cause),
    state === 'closed' && ofLimits(snapshot, recent),
    ...firstFew(ofHosts, (others) => `${count(others, 'more host')} in trouble`),
    operations && failing('operations', `${count(operations.length, 'operation')} refused`, refused?.join(', ')),
    fleet?.store === 'lost' && warning('store-lost', 'state store lost', fleet.problem),
  ]);
}

function ofFailures({ counts }: CircuitSnapshot, recent: RecentCalls | undefined, cause?: string): Finding | undefined {
  // The breaker also knows of the failures from before the admin port began to watch.
  const streak = Math.max(counts.streak, recent?.streak ?? 0);
  const share = recent?.failing;
  const isQuiet = (recent?.since('success') ?? Infinity) > STREAK.quietFor;
  if (share !== undefined) return failing('failures', `${percent(share)} of calls fail`, cause);
  if (streak < (isQuiet ? STREAK.quiet : STREAK.busy)) return undefined;
  return failing('failures', `${figure(streak)} failures in a row`, cause);
}

/** A throttled circuit goes in and out of pauses and refusals, so all of that is one concern. */
function ofLimits({ pacer }: CircuitSnapshot, recent: RecentCalls | undefined): Finding | undefined {
  if (recent?.turnedAway !== undefined) {
    const summary = `${percent(recent.turnedAway)} of calls are turned away`;
    if (pacer?.rate || pacer?.pausedFor || recent.since('throttled') < recent.since('refused') + REMEMBERED_FOR)
      return failing('throttled', summary, 'the service asks for fewer calls, as with HTTP 429');
    return failing('refusals', summary, 'the circuit is at its limit');
  }
  if (pacer?.pausedFor) return warning('paused', 'paused', 'the service sent Retry-After');
  if (pacer?.ramping) {
    const heldBack = recent?.ramped ? `, and ${percent(recent.ramped)} of calls are held back` : '';
    return warning('ramping', 'ramping', `an outage has just ended${heldBack}`);
  }
  return recent && recent.since('refused') < REMEMBERED_FOR ? warning('refusals', 'at its limit') : undefined;
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}
