import type { CircuitContract } from '../circuit/contract.js';
import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { Claims } from './claims.js';
import type { Courier } from './courier.js';
import type { Dialect } from './dialect.js';
import type { BacklogEvents } from './events.js';
import type { Ledger } from './ledger.js';
import type { BacklogSettings } from './options.js';
import { isSamePayload } from './payload.js';
import type { BacklogStorage, Letter, Setback } from './store.js';

/** What the sender and the replayer of one backlog share. */
export interface Depot {
  readonly settings: BacklogSettings;
  readonly dialect: Dialect;
  readonly clock: Clock;
  readonly circuit: CircuitContract;
  readonly events: Emitter<BacklogEvents>;
  readonly storage: BacklogStorage;
  readonly ledger: Ledger;
  readonly claims: Claims;
  readonly courier: Courier;
  /** Aborts when the backlog is disposed. */
  readonly closing: AbortSignal;
}

export function announceIfDead({ events }: Depot, { id, key }: Pick<Letter, 'id' | 'key'>, setback: Setback): void {
  if (setback.next === 'dead') events.emit('dead', { id, key, error: setback.failure.error });
}

/**
 * Removes an entry that was delivered though its claim had run out, as after a stall. The store may have given it to
 * another process, and then ignores our settlement. If that process is already repeating it, nothing can be done.
 */
export async function removeLate({ storage }: Depot, letter: Letter): Promise<void> {
  try {
    const stored = await storage.get(letter.id);
    if (stored && isSamePayload(stored.payload, letter.payload)) await storage.drop({ id: letter.id });
  } catch {
    // The entry stays, and is delivered again. The next commit reports the store's failure.
  }
}
