// The backlog's `deliver` and `classify`. When to replay, and how fast, is the library's business.
import { Readable } from 'node:stream';
import { fateOfStatus } from '../../http/replay.js';
import type { DeliveryContext, Fate, Outcome } from '../../index.js';
import { SMALL_BODY_BYTES } from '../client/upload.js';
import { RequestError } from '../errors.js';
import { withHeader } from '../headers.js';
import type { Answer } from '../service/answer.js';
import type { Service } from '../service/service.js';
import { clientKey, IDEMPOTENCY_KEY } from './identity.js';
import { decodeRequest } from './stored-request.js';

/** What came of an attempt that the service answered, in a shape that both the circuit and the backlog can read. */
export interface Delivery extends Pick<Answer, 'status' | 'headers' | 'retryAfter'> {
  /** It is a failure or a 429. */
  readonly isUnserved: boolean;
  /** The answer, with its body unread, if it is for a waiting client. */
  readonly forClient: Answer | undefined;
}

/** Sends a stored request to `service`, live or on replay. */
export async function deliver(
  service: Service,
  payload: unknown,
  context: DeliveryContext,
  mayRepeat: boolean,
): Promise<Delivery> {
  const { method, path, headers, body } = decodeRequest(payload);
  const keyed = clientKey(headers) === undefined ? withHeader(headers, IDEMPOTENCY_KEY, `"${context.id}"`) : headers;
  // A large body streams, as on the plain path: the timeout then restarts whenever the service takes more of it,
  // and a healthy service that hangs up on it is charged no failure.
  const content =
    body.length > SMALL_BODY_BYTES
      ? { headers: withHeader(keyed, 'content-length', String(body.length)), body: Readable.from(pieces(body)) }
      : { headers: keyed, body };
  const answer = await service.send({ method, path, ...content, mayRepeat }, context);

  const isUnserved = service.isUnserved(answer);
  const forClient = context.replay || isUnserved ? undefined : answer;
  if (forClient === undefined) answer.drain();
  return { status: answer.status, headers: answer.headers, retryAfter: answer.retryAfter, isUnserved, forClient };
}

/** Where the gateway departs from the library's rules, which suit a replay. */
export function classifyDelivery({ value: delivery, error }: Outcome<Delivery>): Fate | undefined {
  // No verdict on the service, which may all the same have crashed.
  if (error instanceof RequestError && error.code === 'UPLOAD_NOT_TAKEN') return 'retry';
  if (delivery === undefined) return undefined;

  const fate = fateOfStatus(delivery.status);
  // The client is there to hear a 401 or a 409, so nothing is kept.
  if (delivery.forClient) return fate === 'delivered' ? fate : 'dead';
  // A status that the operator calls an outage, such as an ingress's 404, must not kill what is waiting it out.
  return delivery.isUnserved && fate !== 'retry' ? 'retry' : undefined;
}

function* pieces(body: Buffer): Generator<Buffer> {
  for (let start = 0; start < body.length; start += SMALL_BODY_BYTES) {
    yield body.subarray(start, start + SMALL_BODY_BYTES);
  }
}
