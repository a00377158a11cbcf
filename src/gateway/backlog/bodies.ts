import type { Upload } from '../client/upload.js';
import { RequestError } from '../errors.js';

/** In bytes. */
export interface BodyLimits {
  /** The largest body, where a backlog has no limit of its own. */
  readonly maxBody?: number | undefined;
  /** The most that is held at once, of bodies that are arriving, being tried or being stored. */
  readonly maxBuffered?: number | undefined;
}

/** A backlog keeps payloads of up to 64 MiB, and the headers go with the body. */
export const HIGHEST_MAX_BODY = 63 * 2 ** 20;

/** About what a Buffer costs beside its bytes, which matters when a body comes a byte at a time. */
const CHUNK_COST = 256;

/** Reads the bodies of requests that may have to be stored, within limits on each and on all of them together. */
export class Bodies {
  readonly #maxBody: number;
  #room: number;

  constructor({ maxBody = 10 * 2 ** 20, maxBuffered = 256 * 2 ** 20 }: BodyLimits = {}) {
    this.#maxBody = maxBody;
    this.#room = maxBuffered;
  }

  /** Calls `use` with the whole body, which counts against the limit until `use` ends. It throws if the upload is cut. */
  async hold<T>(upload: Upload | undefined, use: (body: Buffer) => Promise<T>, maxBody = this.#maxBody): Promise<T> {
    const chunks: Buffer[] = [];
    let size = 0;
    let taken = 0;
    try {
      // This comes before the first read, which sends `100 Continue` to a client that waits for it.
      this.#check(upload?.statedLength ?? 0, upload?.statedLength ?? 0, maxBody);
      // Room is taken as bytes come, or a few clients could claim it all and send nothing.
      for await (const chunk of upload ?? []) {
        const cost = chunk.length + CHUNK_COST;
        size += chunk.length;
        this.#check(size, cost, maxBody);
        this.#room -= cost;
        taken += cost;
        chunks.push(chunk);
      }
      return await use(Buffer.concat(chunks.splice(0)));
    } finally {
      this.#room += taken;
    }
  }

  #check(size: number, cost: number, maxBody: number): void {
    if (size > maxBody) throw new RequestError('BODY_TOO_LARGE');
    if (cost > this.#room) throw new RequestError('GATEWAY_BUSY');
  }
}
