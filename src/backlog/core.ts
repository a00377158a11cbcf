import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { BatchWriter } from './batch-writer.js';
import type { Claim, Claims } from './claims.js';
import type { DeliveryEnd } from './deliverer.js';
import type { Deliverers } from './deliverers.js';
import type { BacklogEvents, EntryLabels } from './events.js';
import type { BacklogSettings } from './options.js';
import { isSamePayload } from './payload.js';
import type { BacklogStorage, FailedAttempt, Message, Receipt, Settlement } from './store.js';

/** What the sender and the replayers of one backlog share. */
export interface BacklogCore {
  readonly settings: BacklogSettings;
  readonly clock: Clock;
  readonly events: Emitter<BacklogEvents>;
  readonly storage: BacklogStorage;
  readonly writer: BatchWriter;
  readonly claims: Claims;
  readonly deliverers: Deliverers;
  /** Aborts when the backlog is disposed. */
  readonly closing: AbortSignal;
}

/** Ends a claim with the next commit. It returns false, and writes nothing, if this process has lost the claim. */
export function settle(
  { claims, writer }: BacklogCore,
  claim: Claim,
  { result, onlyIfRepeated }: Omit<Settlement, 'seq'>,
): boolean {
  const isHeld = claims.release(claim);
  if (isHeld) writer.settle({ seq: claim.seq, result, onlyIfRepeated });
  return isHeld;
}

/** Has the next commit keep the result of a stored entry that was delivered. */
export function keepResult(
  core: BacklogCore,
  message: Message,
  end: DeliveryEnd,
  attempts: number,
  queuedAt: number,
): void {
  if (core.settings.keepResults === 0) return;
  const { id, partition = '' } = message;
  const { key, result } = core.settings.keptOf(message, end.picked);
  core.writer.keep({ id, key, partition, attempts, queuedAt, status: end.report.status, result });
}

/** Whether an entry is one for this backlog's `deliver`. */
export function isReadable(
  settings: BacklogSettings,
  { payloadKind, payload }: Receipt['unassigned'][number],
): boolean {
  return payloadKind === settings.payloadKind && settings.canRead(payload);
}

export function labelsOf({ id, key, partition }: Omit<Message, 'payload'>): EntryLabels {
  return partition ? { id, key, partition } : { id, key };
}

export function announceIfDead(core: BacklogCore, entry: Omit<Message, 'payload'>, failed: FailedAttempt): void {
  if (failed.next === 'dead') core.events.emit('dead', { ...labelsOf(entry), error: failed.failure.error });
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
