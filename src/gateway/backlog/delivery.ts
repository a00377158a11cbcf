// Sends a backlog's requests, and reads their answers. When to replay, and how fast, is the library's business.
import { PassThrough, Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { readAnswer } from '../../backlog/answer-text.js';
import type { Payload } from '../../backlog/store.js';
import { operationOf } from '../../http/operation.js';
import type { DeliveryContext, Fate, Outcome } from '../../index.js';
import { SMALL_BODY_BYTES } from '../client/upload.js';
import { isUnsendable } from '../errors.js';
import { headerValue, QUEUED_AT, type RawHeaders, withHeader } from '../headers.js';
import type { Answer } from '../service/answer.js';
import type { ServiceRequest } from '../service/request.js';
import type { Service } from '../service/service.js';
import { clientKey, IDEMPOTENCY_KEY } from './identity.js';
import { requestIn, type StoredRequest } from './stored-request.js';

/** Sends a stored request to `service`, live or on replay. */
export function deliver(
  service: Service,
  { method, path, headers, body }: StoredRequest,
  context: DeliveryContext,
  { mayRepeat, client, prefix }: Pick<ServiceRequest, 'mayRepeat' | 'client' | 'prefix'>,
): Promise<Answer> {
  const { id, queuedAt } = context;
  if (clientKey(headers) === undefined) headers = withHeader(headers, IDEMPOTENCY_KEY, `"${id}"`);
  if (queuedAt !== undefined) headers = withHeader(headers, QUEUED_AT, new Date(queuedAt).toISOString());
  return service.send({ method, path, ...contentOf(headers, body), mayRepeat, client, prefix }, context);
}

/**
 * How to send a body that is in memory. A large one streams, as on the plain path: the timeout then restarts whenever the
 * service takes more of it, and a healthy service that hangs up on it is charged no failure.
 */
export function contentOf(headers: RawHeaders, body: Buffer): Pick<ServiceRequest, 'headers' | 'body'> {
  if (body.length <= SMALL_BODY_BYTES) return { headers, body };
  return { headers: withHeader(headers, 'content-length', String(body.length)), body: inPieces(body) };
}

/**
 * Trouble on our side, such as a lack of file descriptors, is no verdict on the service, and the library would take that
 * for a rejection. But it is no fault of the request either, unless the request cannot be sent at all.
 */
export function classifyDelivery(outcome: Outcome<Answer>): Fate | undefined {
  return 'error' in outcome && !isUnsendable(outcome.error) ? 'retry' : undefined;
}

export function deliveryOperation(payload: Payload): string {
  const { method, path } = requestIn(payload);
  return operationOf(method, path);
}

function inPieces(body: Buffer): Readable {
  let start = 0;
  return new Readable({
    read() {
      const piece = body.subarray(start, start + SMALL_BODY_BYTES);
      start += piece.length;
      this.push(piece.length > 0 ? piece : null);
    },
  });
}

/** A replay has its client's `Accept-Encoding`, so the answer may be compressed. */
const DECODERS = new Map<string, () => Transform>([
  ['identity', () => new PassThrough()],
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/**
 * The service's reason for rejecting a request, which its dead entry keeps: the start of the answer's body.
 * There is none if the body is in a coding that is not listed above.
 */
export async function readReason({ value }: Outcome, signal: AbortSignal): ReturnType<typeof readAnswer> {
  const answer = value as Answer;
  const decoder = DECODERS.get(headerValue(answer.headers, 'content-encoding')?.toLowerCase() ?? 'identity')?.();
  if (!decoder) return undefined;
  const reading = readAnswer({ value: decoder }, signal);
  const end = (): void => void decoder.end();
  answer.copyTo({ data: (chunk) => decoder.write(chunk), end, fail: end });
  return reading.finally(() => decoder.destroy());
}
