import { type Clock, monotonicClock } from '../../support/clock.js';
import { SMALL_BODY_BYTES, type Upload } from '../client/upload.js';
import { RequestError } from '../errors.js';
import type { TroubleLog } from '../trouble-log.js';
import { BodyBudget, type Share } from './body-budget.js';
import { encodeRequest, NO_BODY, type RequestHead, RequestPayload } from './stored-request.js';

/** In bytes. */
export interface BodyLimits {
  /** The largest body, where a backlog has no limit of its own. */
  readonly maxBody?: number | undefined;
  /** The most that is held at once, of bodies that are arriving, or being tried, stored or replayed. */
  readonly maxBuffered?: number | undefined;
}

export const DEFAULT_BODY_LIMITS = { maxBody: 10 * 2 ** 20, maxBuffered: 256 * 2 ** 20 };

/** A backlog keeps payloads of up to 64 MiB, and the headers go with the body. */
export const HIGHEST_MAX_BODY = 63 * 2 ** 20;

/**
 * How the memory for bodies is divided. A replay has a part of its own, so that it and the uploads cannot starve each
 * other. The last eighth is for the copies that the store's driver makes of the batch that it is writing.
 */
const SHARES = { uploads: 5 / 8, replay: 1 / 4 };

/** A body up to this size counts only once it is whole. Until then it is no more than a stream would buffer anyway. */
const UNCOUNTED_BYTES = 16 * 2 ** 10;

/** Reads the bodies of requests that may have to be stored, within limits on each and on all of them together. */
export class Bodies {
  /** The most that one backlog's replay holds. */
  readonly replayBytes: number;
  readonly #maxBody: number;
  readonly #maxBuffered: number;
  readonly #budget: BodyBudget;
  readonly #troubles: TroubleLog | undefined;

  constructor(limits: BodyLimits = {}, troubles?: TroubleLog, clock: Clock = monotonicClock) {
    const { maxBody = DEFAULT_BODY_LIMITS.maxBody, maxBuffered = DEFAULT_BODY_LIMITS.maxBuffered } = limits;
    this.replayBytes = Math.ceil(maxBuffered * SHARES.replay);
    this.#maxBody = maxBody;
    this.#maxBuffered = maxBuffered;
    this.#budget = new BodyBudget(Math.ceil(maxBuffered * SHARES.uploads), clock);
    this.#troubles = troubles;
  }

  /** Calls `use` with the whole request, whose body counts against the limit until that ends. It throws if the upload is cut. */
  async hold<T>(
    head: RequestHead,
    upload: Upload | undefined,
    use: (request: RequestPayload) => Promise<T>,
    maxBody = this.#maxBody,
  ): Promise<T> {
    if (upload === undefined) return use(new RequestPayload(head, NO_BODY));
    const largest = Math.min(maxBody, this.#maxBuffered);
    const { statedLength } = upload;
    // This comes before the first read, which sends `100 Continue` to a client that waits for it.
    this.#checkSize(statedLength ?? 0, largest);
    const share = this.#budget.open(statedLength ?? largest, statedLength !== undefined, () => this.#cut(upload));
    try {
      const body = (statedLength ?? Infinity) <= UNCOUNTED_BYTES ? await upload.body() : upload;
      if (!Buffer.isBuffer(body)) return await use(await this.#read(head, upload, share));
      if (!(await this.#budget.take(share, body.length))) this.#refuse();
      return await use(new RequestPayload(head, body));
    } finally {
      this.#budget.release(share);
    }
  }

  /**
   * Reads the body into one buffer behind the encoded head, so that storing it takes no second copy. Each chunk is
   * copied and dropped at once. Chunks that were kept would outlive the collector's quick rounds.
   */
  async #read(request: RequestHead, upload: Upload, share: Share): Promise<RequestPayload> {
    const head = encodeRequest(request);
    let whole = head;
    let end = head.length;
    for await (const chunk of upload as AsyncIterable<Buffer>) {
      const size = share.taken + chunk.length;
      this.#checkSize(size, share.most);
      if (!(await this.#budget.take(share, chunk.length))) this.#refuse();
      if (end + chunk.length > whole.length) {
        // The pages of a large buffer take no memory until they are written.
        const isTrusted = upload.statedLength !== undefined && size > SMALL_BODY_BYTES;
        const larger = Buffer.allocUnsafe(head.length + (isTrusted ? share.most : Math.min(4 * size, share.most)));
        whole.copy(larger, 0, 0, end);
        whole = larger;
      }
      end += chunk.copy(whole, end);
    }
    this.#budget.complete(share);
    return new RequestPayload(request, whole.subarray(head.length, end), whole.subarray(0, end));
  }

  #checkSize(size: number, largest: number): void {
    if (size <= largest) return;
    this.#troubles?.refused('maxBody', `its body is over ${largest} bytes, the most that its backlog takes`);
    throw new RequestError('BODY_TOO_LARGE');
  }

  #refuse(): never {
    this.#troubles?.refused('bodies', `the ${this.#maxBuffered} bytes of memory for bodies are all in use`);
    throw new RequestError('GATEWAY_BUSY');
  }

  #cut(upload: Upload): void {
    this.#troubles?.refused('bodies', 'its body had stalled while others waited for the memory that it held');
    upload.destroy(new RequestError('UPLOAD_STALLED'));
  }
}
