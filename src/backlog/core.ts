import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { BatchWriter } from './batch-writer.js';
import type { Claim, Claims } from './claims.js';
import type { DeliveryEnd } from './deliverer.js';
import type { Deliverers } from './deliverers.js';
import { type BacklogEvents, labelsOf } from './events.js';
import type { BacklogSettings, StoringSettings } from './options.js';
import type { Pauses } from './pauses.js';
import { isSamePayload } from './payload.js';
import type { BacklogStorage, FailedAttempt, Message, Receipt, Settlement } from './store.js';

/** What every backlog has, also one that only stores. */
export interface StoringCore {
  readonly settings: StoringSettings;
  readonly clock: Clock;
  readonly events: Emitter<BacklogEvents>;
  readonly storage: BacklogStorage;
  readonly writer: BatchWriter;
}

/** What the sender and the replayers of one backlog share. */
export interface BacklogCore extends StoringCore {
  readonly settings: BacklogSettings;
  readonly claims: Claims;
  readonly deliverers: Deliverers;
  readonly pauses: Pauses;
  /** The `dead` events that wait for their settlements to be committed, by `seq`. */
  readonly deaths: Map<number, BacklogEvents['dead']>;
  /** Aborts when the backlog is disposed. */
  readonly closing: AbortSignal;
}

/** Ends a claim with the next commit. It returns false, and writes nothing, if this process has lost the claim. */
export function settle(
  { claims, writer }: BacklogCore,
  claim: Claim,
  { result, onlyIfRepeated, canWait = false }: Omit<Settlement, 'seq'> & { readonly canWait?: boolean },
): boolean {
  const isHeld = claims.release(claim);
  if (isHeld) writer.settle({ seq: claim.seq, result, onlyIfRepeated }, canWait);
  return isHeld;
}

/** Has the next commit keep the result of a stored entry that was delivered. */
export function keepResult(
  core: BacklogCore,
  message: Message & { readonly seq: number },
  end: DeliveryEnd,
  attempts: number,
  queuedAt: number,
): void {
  if (core.settings.keepResults === 0) return;
  const { id, seq, partition = '' } = message;
  const { key, result } = core.settings.keptOf(message, end.picked);
  const secretKey = key === undefined ? message.key : undefined;
  core.writer.keep({ id, seq, key, secretKey, partition, attempts, queuedAt, status: end.report.status, result });
}

/** Whether an entry is one for this backlog's `deliver`. */
export function isReadable(
  settings: BacklogSettings,
  { payloadKind, payload }: Receipt['unassigned'][number],
): boolean {
  return payloadKind === settings.payloadKind && settings.canRead(payload);
}

/**
 * For an entry with a `seq`, call it together with `settle`. Its event waits for that commit, since it may have been erased while
 * it was in flight.
 */
export function announceIfDead(
  { deaths, events }: BacklogCore,
  entry: Omit<Message, 'payload'> & { readonly seq?: number },
  failed: FailedAttempt,
): void {
  if (failed.next !== 'dead') return;
  const death = { ...labelsOf(entry), error: failed.failure.error };
  if (entry.seq === undefined) events.emit('dead', death);
  else deaths.set(entry.seq, death);
}

/** Announces the entries that a commit itself made dead. */
export function announceFoundDead({ events }: StoringCore, { expired, conflicting }: Receipt): void {
  for (const entry of [...expired, ...conflicting])
    events.emit('dead', { ...labelsOf(entry), error: entry.lastError ?? '' });
}

/**
 * Removes an entry that was delivered though its claim had run out, as after a stall. The store may have given it to
 * another process, and then ignores our settlement. If that process is already repeating it, nothing can be done.
 */
export async function removeLate({ storage }: BacklogCore, message: Message): Promise<void> {
  try {
    const stored = await storage.get(message.id);
    if (stored && isSamePayload(stored.payload, message.payload)) await storage.drop({ id: message.id });
  } catch {
    // The entry stays, and is delivered again. The next commit reports the store's failure.
  }
}
