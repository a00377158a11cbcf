import { BLANK, type Document, NewerFormatError, parseDocument } from './document.js';
import type { Sighting } from './hub.js';

/** A store's clock that seems to have gone back by less may only have been misread. */
const CLOCK_ERROR = 2_000;

/** A process's copy of the shared document. It outlives a store that is wiped, damaged or set back. */
export class Mirror {
  /** What the store has, as far as it could be read. */
  stored: Document = BLANK;
  /** What the store should have. */
  document: Document = BLANK;
  version: string | undefined;
  /** Fleet time less the process's own. */
  offset = 0;
  #isDamaged = false;

  /** Whether the store should be written to even if the process has no news. */
  get needsRepair(): boolean {
    return this.#isDamaged || this.document !== this.stored;
  }

  /** Says what was wrong with the record, if anything. Throws if it is from a newer release. */
  update({ record, offset }: Sighting, now: number): Error | undefined {
    let problem: Error | undefined;
    if (record?.version !== this.version) {
      const known = this.document;
      problem = this.#parse(record?.document);
      this.version = record?.version;
      this.document = restored(this.stored, known);
      if (!record || this.document !== this.stored) {
        problem ??= new Error('the store has lost the shared state, which is being restored from this process');
      }
    }

    const { at, skew } = this.document;
    const setBack = Math.round(at - (now + offset + skew));
    if (setBack > CLOCK_ERROR) this.document = { ...this.document, skew: skew + setBack };
    this.offset = offset + this.document.skew;
    return problem;
  }

  #parse(json: string | undefined): Error | undefined {
    this.#isDamaged = false;
    try {
      this.stored = json === undefined ? BLANK : parseDocument(json);
      return undefined;
    } catch (cause) {
      if (cause instanceof NewerFormatError) throw cause;
      this.stored = BLANK;
      this.#isDamaged = true;
      return new Error('the shared state is damaged, and is being restored from this process', { cause });
    }
  }
}

/** Brings back what `known` had and a wiped store, or a replica that lagged, has not. */
function restored(stored: Document, known: Document): Document {
  let document = stored;
  if (known.state.epoch > stored.state.epoch) document = { ...known, hold: stored.hold, holdAt: stored.holdAt };
  if (known.holdAt > stored.holdAt) document = { ...document, hold: known.hold, holdAt: known.holdAt };
  return document;
}
