import type { CircuitContract } from '../circuit/contract.js';
import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { BatchWriter } from './batch-writer.js';
import type { Claim, Claims } from './claims.js';
import type { Deliverer } from './deliverer.js';
import type { BacklogEvents } from './events.js';
import type { BacklogSettings } from './options.js';
import { isSamePayload } from './payload.js';
import type { BacklogStorage, FailedAttempt, Message, Settlement } from './store.js';

/** What the sender and the replayer of one backlog share. */
export interface BacklogCore {
  readonly settings: BacklogSettings;
  readonly clock: Clock;
  readonly events: Emitter<BacklogEvents>;
  readonly storage: BacklogStorage;
  readonly writer: BatchWriter;
  readonly claims: Claims;
  readonly circuit: CircuitContract;
  readonly deliverer: Deliverer;
  /** Aborts when the backlog is disposed. */
  readonly closing: AbortSignal;
}

/** Ends a claim with the next commit. It returns false, and writes nothing, if this process has lost the claim. */
export function settle({ claims, writer }: BacklogCore, claim: Claim, settlement: Omit<Settlement, 'seq'>): boolean {
  const isHeld = claims.release(claim);
  if (isHeld) writer.settle({ seq: claim.seq, ...settlement });
  return isHeld;
}

export function announceIfDead(core: BacklogCore, { id, key }: Omit<Message, 'payload'>, failed: FailedAttempt): void {
  if (failed.next === 'dead') core.events.emit('dead', { id, key, error: failed.failure.error });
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
