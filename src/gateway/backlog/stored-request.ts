// A request as a backlog keeps it: a byte for the format's version, four for the length of the head,
// the head as JSON, and then the body as it came.
import type { Payload } from '../../backlog/store.js';
import { UnknownFormatError } from '../errors.js';
import type { ServiceRequest } from '../service/request.js';

const VERSION = 1;
const HEAD_START = 5;

/** A request whose whole body is at hand. */
export interface StoredRequest extends Pick<ServiceRequest, 'method' | 'path' | 'headers'> {
  readonly body: Buffer;
}

/** All that comes before the body. */
export function encodeHead({ method, path, headers }: Omit<StoredRequest, 'body'>): Buffer {
  const head = Buffer.from(JSON.stringify({ method, path, headers }));
  const start = Buffer.alloc(HEAD_START);
  start.writeUInt8(VERSION, 0);
  start.writeUInt32BE(head.length, 1);
  return Buffer.concat([start, head]);
}

/** Throws an `UnknownFormatError` for anything that does not start with what `encodeHead` writes. */
export function decodeRequest(payload: unknown): StoredRequest {
  if (!Buffer.isBuffer(payload)) throw new UnknownFormatError('the entry was not stored by a gateway');
  if (payload[0] !== VERSION) {
    throw new UnknownFormatError(`the entry has format ${payload[0]}, and this Recloser reads ${VERSION}; upgrade it`);
  }
  try {
    const bodyStart = HEAD_START + payload.readUInt32BE(1);
    const { method, path, headers } = JSON.parse(payload.toString('utf8', HEAD_START, bodyStart));
    return { method, path, headers, body: payload.subarray(bodyStart) };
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

/** The request in a payload as the store holds it. */
export function requestIn(payload: Payload): StoredRequest {
  return decodeRequest(bufferOf(payload));
}

/** False for an entry of a newer gateway, or of a program that shares the backlog's name. */
export function isReadableRequest(payload: Payload): boolean {
  return payload.format === 'buffer' && tryDecodeRequest(bufferOf(payload)) !== undefined;
}

export function bufferOf({ bytes }: Payload): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
