// A request as a backlog keeps it: a byte for the format's version, four for the length of the head,
// the head as JSON, and then the body as it came.
//
// Format 2 differs only in that its head has marks. A gateway that knows only format 1 would deliver such a request
// without acting on them, so the version makes it leave the entry pending. Any other request is stored in format 1.
import type { Payload } from '../../backlog/store.js';
import { UnknownFormatError } from '../errors.js';
import type { ServiceRequest } from '../service/request.js';
import type { SchemeName } from '../verify/schemes.js';

const VERSION = { plain: 1, marked: 2 };
const HEAD_START = 5;

export const NO_BODY = Buffer.alloc(0);

/** What the gateway found when a request arrived. A client has no way to set these. */
export interface Marks {
  /** Its signature in this scheme was right and fresh. */
  readonly verified?: SchemeName | undefined;
  /** Its entry's id comes from the backlog's `idHeader`, so its result must be able to recognise a repeat. */
  readonly hasSenderId?: true | undefined;
}

/** A request whose whole body is at hand. */
export interface StoredRequest extends Pick<ServiceRequest, 'method' | 'path' | 'headers'>, Marks {
  readonly body: Buffer;
}

export type RequestHead = Omit<StoredRequest, 'body'>;

/** A client's request as a backlog's payload. Most are delivered and never stored, so it is encoded only on demand. */
export class RequestPayload implements Payload, StoredRequest {
  readonly format = 'buffer';
  readonly method: string;
  readonly path: string;
  readonly headers: StoredRequest['headers'];
  readonly verified: Marks['verified'];
  readonly hasSenderId: Marks['hasSenderId'];
  readonly body: Buffer;
  #bytes: Buffer | undefined;

  /** `bytes` is the encoded request, if the caller has it already. */
  constructor({ method, path, headers, verified, hasSenderId }: RequestHead, body: Buffer, bytes?: Buffer) {
    this.method = method;
    this.path = path;
    this.headers = headers;
    this.verified = verified;
    this.hasSenderId = hasSenderId;
    this.body = body;
    this.#bytes = bytes;
  }

  get bytes(): Buffer {
    this.#bytes ??= encodeRequest(this, this.body);
    return this.#bytes;
  }
}

/** Without a body, it gives all that comes before one. */
export function encodeRequest(request: RequestHead, body: Buffer = NO_BODY): Buffer {
  const { method, path, headers, verified, hasSenderId } = request;
  const head = JSON.stringify({ method, path, headers, verified, hasSenderId });
  const headLength = Buffer.byteLength(head);
  const bytes = Buffer.allocUnsafe(HEAD_START + headLength + body.length);
  bytes.writeUInt8(verified || hasSenderId ? VERSION.marked : VERSION.plain, 0);
  bytes.writeUInt32BE(headLength, 1);
  bytes.write(head, HEAD_START);
  bytes.set(body, HEAD_START + headLength);
  return bytes;
}

/** Throws an `UnknownFormatError` for anything that does not start with what `encodeRequest` writes. */
export function decodeRequest(payload: unknown): StoredRequest {
  if (!Buffer.isBuffer(payload)) throw new UnknownFormatError('the entry was not stored by a gateway');
  if (payload[0] !== VERSION.plain && payload[0] !== VERSION.marked) {
    throw new UnknownFormatError(
      `the entry has format ${payload[0]}, and this Recloser reads up to ${VERSION.marked}; upgrade it`,
    );
  }
  try {
    const bodyStart = HEAD_START + payload.readUInt32BE(1);
    const { method, path, headers, verified, hasSenderId } = JSON.parse(
      payload.toString('utf8', HEAD_START, bodyStart),
    );
    return { method, path, headers, verified, hasSenderId, body: payload.subarray(bodyStart) };
  } catch {
    // The parser's own message would quote the head, which holds credentials.
    throw new UnknownFormatError('the entry is damaged');
  }
}

/** Gives `undefined` where `decodeRequest` would throw. */
export function tryDecodeRequest(payload: unknown): StoredRequest | undefined {
  try {
    const request = decodeRequest(payload);
    return Array.isArray(request.headers) ? request : undefined;
  } catch {
    return undefined;
  }
}

/** The request in a payload, whether a client has just sent it or a store held it. */
export function requestIn(payload: Payload): StoredRequest {
  return payload instanceof RequestPayload ? payload : decodeRequest(bufferOf(payload));
}

/** False for an entry of a newer gateway, or of a program that shares the backlog's name. */
export function isReadableRequest(payload: Payload): boolean {
  return payload.format === 'buffer' && tryDecodeRequest(bufferOf(payload)) !== undefined;
}

export function bufferOf({ bytes }: Payload): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
