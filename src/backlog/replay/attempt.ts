// One attempt of the replay, from a claimed entry and a permit to the settlement.
import type { AttemptPermit } from '../../circuit/contract.js';
import { randomOf } from '../../support/clock.js';
import { announceIfDead, type BacklogCore, keepResult, removeLate, settle } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import { labelsOf } from '../events.js';
import { afterFailure, failsAlone } from '../policy/failed-attempt.js';
import { causeOfFailure } from '../policy/report.js';
import type { DenialEvidence } from './denial-evidence.js';
import type { HeldClaim } from './prefetch.js';

export interface HeldEntry extends HeldClaim {
  readonly round: number;
  readonly isPrefetched: boolean;
}

/** Resolves with whether the entry was delivered under its claim. */
export async function replayEntry(
  core: BacklogCore,
  deliverer: Deliverer,
  evidence: DenialEvidence,
  permit: AttemptPermit,
  { entry, claim, round, isPrefetched }: HeldEntry,
): Promise<boolean> {
  const { claims, clock, events, settings } = core;
  const { id, key, history, queuedAt } = entry;
  const failedAt = clock.now() - (history.sinceFailure ?? Infinity);
  // A circuit that has never changed its state is a new one, as after a restart. That must not reset the backoff.
  const { since, epoch } = deliverer.contract.standing;
  const isRepeat = failedAt >= since || epoch === 0;
  // This is read before the attempt, since an older entry that is delivered during it may come too late to help.
  const isBeyondHelp = evidence.beyondHelp.has(id);

  const end = await deliverer.deliver(permit, { message: entry, claim, history, queuedAt, round });
  const { report, result } = end;
  const now = clock.now();

  if (report.fate === 'delivered') {
    const isLate = !claims.isTrusted(claim, now);
    keepResult(core, entry, end, history.attempts + 1, queuedAt);
    // No entry waits for this removal, so it can go with the commit that prefetches more.
    settle(core, claim, { result: 'remove', canWait: isPrefetched && key === undefined });
    if (isLate) await removeLate(core, entry);
    events.emit('replayed', labelsOf(entry));
    return !isLate;
  }
  const denial = report.meaning === 'denied' ? causeOfFailure(report) : undefined;
  const { servedAt } = evidence;
  const others = { deliveredAt: deliverer.deliveredAt, servedAt, epoch: deliverer.contract.standing.epoch };
  const judged = afterFailure(report, history, settings, {
    isProbe: result.isProbe,
    isRepeat,
    failsAlone: failsAlone(report, result, history, failedAt, others),
    isDeniedForGood: denial !== undefined && isBeyondHelp && deliverer.denials.isFinal(denial, history, key, now),
    random: randomOf(clock),
  });
  if (denial && judged.next === 'dead') deliverer.denials.gaveUp(denial, key);
  if (denial) evidence.gather();
  const failed = await deliverer.finishFailed(end, judged);
  if (settle(core, claim, { result: failed })) announceIfDead(core, entry, failed);
  return false;
}
