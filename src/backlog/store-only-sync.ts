import { Emitter } from '../support/emitter.js';
import { BatchWriter } from './batch-writer.js';
import { CLAIM_FOR } from './claims.js';
import { announceFoundDead, type StoringCore } from './core.js';
import { disposed } from './errors.js';
import { BACKLOG_EVENTS, type BacklogEvents } from './events.js';
import type { StoringSettings } from './options.js';
import { Progress } from './replay/progress.js';
import type { Terms } from './store.js';
import { isDrained, MOST_RESULTS } from './store-sync.js';

/** Nothing tells this process of a worker's deliveries, so `drained` asks. */
const ASK_EVERY = 250;

/**
 * Stands in for `StoreSync` in a backlog that only stores. It commits when it is asked to, and never by itself. Its
 * terms leave to the worker whatever the user has not given.
 */
export class StoreOnlySync {
  readonly core: StoringCore;
  readonly progress = new Progress();
  /** As in `StoreSync`. */
  hasMore = false;
  #isClosing = false;

  constructor(settings: StoringSettings) {
    const { name, clock, store, maxEntries, maxBytes, payloadKind } = settings;
    const storage = store.backlog(name);
    const terms: Terms = {
      owner: crypto.randomUUID(),
      delivers: false,
      claimFor: CLAIM_FOR,
      maxEntries,
      maxBytes,
      deadHoldsKey: undefined,
      expireAfter: undefined,
      payloadKind,
      keepResults: 0,
      maxResults: MOST_RESULTS,
      isPartitioned: false,
    };
    const writer = new BatchWriter(settings, storage, () => ({
      batch: { terms },
      committed: (receipt) => {
        this.hasMore = receipt.hasMore;
        this.progress.note(receipt.overview.pending, clock.now());
        announceFoundDead(this.core, receipt);
      },
      // Each commit has a caller, who gets the error.
      failed: () => {},
    }));
    this.core = { settings, clock, storage, writer, events: new Emitter<BacklogEvents>(name, BACKLOG_EVENTS) };
  }

  async drained(): Promise<void> {
    const { writer, clock, settings } = this.core;
    while (!this.#isClosing) {
      // A failing store is waited out like a failing service.
      const overview = await writer.sync().catch(() => undefined);
      if (overview && isDrained(overview)) return;
      await new Promise<void>((resolve) => clock.setTimeout(resolve, ASK_EVERY));
    }
    throw disposed(settings.name);
  }

  /** `enqueues` resolves once those that are under way have ended. */
  dispose(enqueues: Promise<void>): Promise<void> {
    this.#isClosing = true;
    return enqueues;
  }
}
