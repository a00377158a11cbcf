import { type ServerResponse, STATUS_CODES } from 'node:http';
import {
  BacklogError,
  CallTimeoutError,
  type Circuit,
  CircuitBusyError,
  CircuitDisposedError,
  CircuitOpenError,
} from '../../index.js';
import { accessOf } from '../access-log.js';
import { codeOf, isUnsendable, RequestError, ServiceError, UnknownFormatError } from '../errors.js';
import { writeHead } from './head.js';

// Fixed words, never an error's message: that names the service's address, as does the circuit's default name.
const PROBLEMS = {
  BAD_PATH: [400, "The request needs a path that stays within the service's own."],
  BAD_REQUEST: [400, 'The request cannot be passed on as it is.'],
  UPLOAD_CUT: [400, 'The request ended before its body did.'],
  BAD_SIGNATURE: [401, "The request's signature is missing, wrong or too old."],
  ORIGIN_NOT_ALLOWED: [403, "The route's cors.origins does not have this page's origin."],
  NO_ROUTE: [404, 'No route takes this host and path.'],
  UNKNOWN_REQUEST: [404, 'No outcome is kept with this id for this sender. Ask with the headers that the write had.'],
  METHOD_NOT_ALLOWED: [405, 'No route takes this method on this path.'],
  UPLOAD_STALLED: [408, "The request's body stopped arriving."],
  BODY_TOO_LARGE: [413, "The request's body is larger than the backlog takes."],
  ID_REUSED: [422, 'A request with this id has been taken already, and it had another body.'],
  IDEMPOTENCY_KEY_REUSED: [422, 'Another request is stored with this Idempotency-Key.'],
  ENTRY_DEAD: [
    422,
    'The request stored with this id or Idempotency-Key could not be delivered, and waits for an operator.',
  ],
  GATEWAY_ERROR: [500, 'The gateway met an error in its own code. The service may have acted on the request.'],
  UNSUPPORTED_ENCODING: [501, 'The only transfer coding supported is chunked.'],
  SERVICE_FAILED: [502, 'The service could not be reached, or gave no valid answer.'],
  UPLOAD_NOT_TAKEN: [502, "The service hung up before it had the request's whole body."],
  CIRCUIT_OPEN: [503, 'The service is failing, so the request was not sent to it.'],
  CIRCUIT_BUSY: [503, 'The service has all the requests it can take, so this one was not sent to it.'],
  GATEWAY_BUSY: [503, 'The gateway has no room for the request just now, and has not stored it.'],
  TOO_MANY_CONNECTIONS: [503, 'The gateway has all the connections it can take.'],
  TOO_MANY_STREAMS: [503, 'The service has all the open streams it may have.'],
  EARLIER_WRITE_STORED: [503, 'An earlier write has to arrive first, so this one was neither sent nor stored.'],
  BACKLOG_FULL: [503, 'The request has to be stored, and the backlog is full.'],
  BACKLOG_STORE_FAILED: [503, "The request needs the backlog's store, which cannot be used."],
  CALL_TIMEOUT: [504, 'The service did not answer in time.'],
} as const;

const HELD = 'An operator has paused requests to the service, so this one was not sent to it.';

const OUTAGES = new Set([
  'SERVICE_FAILED',
  'CALL_TIMEOUT',
  'CIRCUIT_OPEN',
  'CIRCUIT_BUSY',
  'TOO_MANY_STREAMS',
  'GATEWAY_BUSY',
]);

/** Whether `error` is a failure or a refusal, rather than a fault of the request or a bug in the gateway. */
export function isOutage(error: unknown): boolean {
  return OUTAGES.has(problemCode(error));
}

/** Whether `error` is none that the gateway expects, and so a bug in it. */
export function isGatewayError(error: unknown): boolean {
  return problemCode(error) === 'GATEWAY_ERROR';
}

/** Answers in the service's place, with an RFC 9457 problem that says what `error` means to the client. */
export function sendProblem(response: ServerResponse, error: unknown, circuit?: Circuit): void {
  if (response.headersSent) {
    // It is too late for another answer, and end() would make half of one look whole.
    response.destroy();
    return;
  }
  const code = problemCode(error);
  accessOf(response)?.failed(code, error);
  const [status, usualDetail] = PROBLEMS[code];
  const detail = isHeld(error, circuit) ? HELD : usualDetail;
  const title = STATUS_CODES[status];
  // Some SDKs, such as Stripe's, take any JSON without `error` for a success, whatever its status.
  const body = JSON.stringify({ title, status, detail, code, error: { code, message: detail } });
  const headers = ['Content-Type', 'application/problem+json', 'Cache-Control', 'no-store'];
  if (status === 503) headers.push('Retry-After', String(secondsToWait(error)));
  if (status === 408) headers.push('Connection', 'close');
  headers.push('Content-Length', String(Buffer.byteLength(body)));
  writeHead(response, status, headers).end(body);
}

function problemCode(error: unknown): keyof typeof PROBLEMS {
  if (error instanceof CircuitOpenError) return 'CIRCUIT_OPEN';
  if (error instanceof CircuitBusyError) return 'CIRCUIT_BUSY';
  if (error instanceof CallTimeoutError || codeOf(error) === 'UND_ERR_CONNECT_TIMEOUT') return 'CALL_TIMEOUT';
  if (error instanceof RequestError) return error.code;
  if (error instanceof BacklogError && (error.code === 'BACKLOG_FULL' || error.code === 'ENTRY_DEAD'))
    return error.code;
  if (error instanceof BacklogError || error instanceof UnknownFormatError) return 'BACKLOG_STORE_FAILED';
  if (isUnsendable(error)) return 'BAD_REQUEST';
  // A circuit is disposed of when the gateway stops, and that ends the calls still waiting for the service.
  return error instanceof ServiceError || error instanceof CircuitDisposedError ? 'SERVICE_FAILED' : 'GATEWAY_ERROR';
}

/** A refusal that has a failure as its cause is no hold's, which spares an outage the cost of the snapshot. */
function isHeld(error: unknown, circuit: Circuit | undefined): boolean {
  if (!(error instanceof CircuitOpenError) || error.cause !== undefined) return false;
  return circuit?.state === 'open' && circuit.snapshot().hold !== undefined;
}

/** Rounded up, and never 0, which would ask the client to come straight back. */
function secondsToWait(refusal: unknown): number {
  const wait = refusal instanceof CircuitOpenError || refusal instanceof CircuitBusyError ? refusal.retryAfter : 0;
  return Math.max(1, Math.ceil(wait / 1_000));
}
