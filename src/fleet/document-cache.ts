import { type Document, EMPTY_DOCUMENT, NewerFormatError, parseDocument } from './document.js';
import type { FleetRecord } from './store.js';
import type { RecordReading } from './store-client.js';

/** If the store's clock seems to have gone back by less than this, the cause may be only a slow answer. */
const CLOCK_ERROR = 2_000;

/**
 * A process's copy of the shared document. It can restore a store that is wiped or damaged, or whose clock is set back.
 */
export class DocumentCache {
  /** The document in the store, or an empty one if that is missing or damaged. */
  stored: Document = EMPTY_DOCUMENT;
  /** `stored`, with whatever the store has lost put back. */
  document: Document = EMPTY_DOCUMENT;
  record: FleetRecord | undefined;
  /** Fleet time minus this process's time. */
  offset = 0;
  /** The fleet time of the latest reading. */
  readAt = -Infinity;
  #isDamaged = false;

  /** Whether the store needs a write even if the process has no updates. */
  get needsRepair(): boolean {
    return this.#isDamaged || this.document !== this.stored;
  }

  /**
   * Takes in a record. Returns what was wrong with it, if anything. Throws if it is from a newer release.
   * If this process has just `written` its document, that need not be parsed.
   */
  update({ record, offset }: RecordReading, written: Document | undefined, now: number): Error | undefined {
    let problem: Error | undefined;
    if (record?.version !== this.record?.version) {
      const known = this.document;
      problem = this.#parse(record?.document, written);
      this.record = record;
      this.document = restored(this.stored, known);
      if (!record || this.document !== this.stored) {
        problem ??= new Error('the store has lost the shared state, which is being restored from this process');
      }
    }

    const { at, skew } = this.document;
    const setBack = Math.round(at - (now + offset + skew));
    if (setBack > CLOCK_ERROR) this.document = { ...this.document, skew: skew + setBack };
    this.offset = offset + this.document.skew;
    this.readAt = now + this.offset;
    return problem;
  }

  #parse(json: string | undefined, written: Document | undefined): Error | undefined {
    this.#isDamaged = false;
    try {
      this.stored = written ?? (json === undefined ? EMPTY_DOCUMENT : parseDocument(json));
      return undefined;
    } catch (cause) {
      if (cause instanceof NewerFormatError) throw cause;
      this.stored = EMPTY_DOCUMENT;
      this.#isDamaged = true;
      return new Error('the shared state is damaged, and is being restored from this process', { cause });
    }
  }
}

/**
 * Keeps the state and the hold of `known` if they are the later ones, as after a wipe or a failover to a stale replica.
 */
function restored(stored: Document, known: Document): Document {
  let document = stored;
  if (known.state.epoch > stored.state.epoch) document = { ...known, hold: stored.hold, holdAt: stored.holdAt };
  if (known.holdAt > stored.holdAt) document = { ...document, hold: known.hold, holdAt: known.holdAt };
  return document;
}
