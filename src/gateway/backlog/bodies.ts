import { Readable } from 'node:stream';
import { ReplayRoom } from '../../backlog/replay/room.js';
import { type Clock, monotonicClock } from '../../support/clock.js';
import { SMALL_BODY_BYTES, type Upload } from '../client/upload.js';
import { RequestError } from '../errors.js';
import type { TroubleLog } from '../trouble-log.js';
import { BodyBudget, type Share } from './body-budget.js';
import { encodeRequest, NO_BODY, type RequestHead, RequestPayload } from './stored-request.js';

/** In bytes. */
export interface BodyLimits {
  /** A larger body is refused, where a backlog has no limit of its own. */
  readonly maxBody?: number | undefined;
  /** The most that is held at once, of bodies that are arriving, or being tried, stored or replayed. */
  readonly maxBuffered?: number | undefined;
}

/** What to do with a request, once it is known whether its body can be stored. */
export interface BodyUses<T> {
  /** The whole body is here. It counts against the limit until this ends. */
  whole(request: RequestPayload): Promise<T>;
  /** The body is too large to store, and no `maxBody` refuses it. Without this, it is refused all the same. */
  readonly tooLarge?: ((body: Readable) => Promise<T>) | undefined;
}

/** Where no `maxBody` is set, a body past this one is not stored, but is not refused either. */
export const DEFAULT_BODY_LIMITS = { maxBody: 10 * 2 ** 20, maxBuffered: 256 * 2 ** 20 };

/** A backlog keeps payloads of up to 64 MiB, and the headers go with the body. */
export const HIGHEST_MAX_BODY = 63 * 2 ** 20;

/**
 * How the memory for bodies is divided. The replays have a part of their own, so that they and the uploads cannot starve each
 * other. The last eighth is for the copies that the store's driver makes of the batch that it is writing.
 */
const SHARES = { uploads: 5 / 8, replay: 1 / 4 };

/** A body up to this size counts only once it is whole. Until then it is no more than a stream would buffer anyway. */
const UNCOUNTED_BYTES = 16 * 2 ** 10;

/** Reads the bodies of requests that may have to be stored or verified, within limits on each and on all of them together. */
export class Bodies {
  /** For the replays of all the gateway's backlogs together. */
  readonly replayRoom: ReplayRoom;
  readonly #maxBody: number | undefined;
  readonly #maxBuffered: number;
  readonly #budget: BodyBudget;
  readonly #troubles: TroubleLog | undefined;

  constructor(limits: BodyLimits = {}, troubles?: TroubleLog, clock: Clock = monotonicClock) {
    const { maxBody, maxBuffered = DEFAULT_BODY_LIMITS.maxBuffered } = limits;
    this.replayRoom = new ReplayRoom(Math.ceil(maxBuffered * SHARES.replay));
    this.#maxBody = maxBody;
    this.#maxBuffered = maxBuffered;
    this.#budget = new BodyBudget(Math.ceil(maxBuffered * SHARES.uploads), clock);
    this.#troubles = troubles;
  }

  /** Reads as much of the body as can be stored, and calls one of `uses`. It throws if the upload is cut. */
  async hold<T>(head: RequestHead, upload: Upload | undefined, uses: BodyUses<T>, maxBody = this.#maxBody): Promise<T> {
    if (upload === undefined) return uses.whole(new RequestPayload(head, NO_BODY));
    const largest = Math.min(maxBody ?? DEFAULT_BODY_LIMITS.maxBody, this.#maxBuffered);
    const { statedLength } = upload;
    const tooLarge = (body: Readable): Promise<T> =>
      maxBody === undefined && uses.tooLarge ? uses.tooLarge(body) : this.#refuseSize(largest);
    // This comes before the first read, which sends `100 Continue` to a client that waits for it.
    if ((statedLength ?? 0) > largest) return tooLarge(upload);
    const share = this.#budget.open(statedLength ?? largest, statedLength !== undefined, () => this.#cut(upload));
    try {
      const body = (statedLength ?? Infinity) <= UNCOUNTED_BYTES ? await upload.body() : upload;
      if (!Buffer.isBuffer(body)) {
        const read = await this.#read(head, upload, share);
        return await (read instanceof RequestPayload ? uses.whole(read) : tooLarge(read));
      }
      if (!(await this.#budget.take(share, body.length))) this.#refuse();
      return await uses.whole(new RequestPayload(head, body));
    } finally {
      this.#budget.release(share);
    }
  }

  /**
   * Reads the body into one buffer behind the encoded head, so that storing it takes no second copy. Each chunk is
   * copied and dropped at once. Chunks that were kept would outlive the collector's quick rounds.
   * If the body outgrows its share, this gives a stream of all of it instead.
   */
  async #read(request: RequestHead, upload: Upload, share: Share): Promise<RequestPayload | Readable> {
    const head = encodeRequest(request);
    let whole = head;
    let end = head.length;
    for await (const chunk of upload.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      const size = share.taken + chunk.length;
      if (size > share.most) {
        this.#budget.complete(share);
        return Readable.from(this.#resume([...piecesOf(whole.subarray(head.length, end)), chunk], upload, share));
      }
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

  /** Gives what has been read, and then the rest. The room is freed in between, since the rest may take hours. */
  async *#resume(read: Buffer[], upload: Upload, share: Share): AsyncGenerator<Buffer> {
    while (read.length > 0) yield read.shift() as Buffer;
    this.#budget.release(share);
    yield* upload;
  }

  #refuseSize(largest: number): never {
    this.#troubles?.refused('maxBody', `its body is over ${largest} bytes, the most that its route takes`);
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

/** The timeout restarts each time that the service takes a piece, as it does for the chunks of an upload. */
function* piecesOf(body: Buffer): Generator<Buffer> {
  for (let start = 0; start < body.length; start += SMALL_BODY_BYTES)
    yield body.subarray(start, start + SMALL_BODY_BYTES);
}
