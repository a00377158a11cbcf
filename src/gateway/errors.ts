/** Why a request ended without telling us anything about the service. */
export type RequestErrorCode =
  | 'BAD_PATH'
  | 'NO_ROUTE'
  | 'ORIGIN_NOT_ALLOWED'
  | 'METHOD_NOT_ALLOWED'
  | 'UNSUPPORTED_ENCODING'
  | 'UPLOAD_CUT'
  | 'UPLOAD_STALLED'
  | 'UPLOAD_NOT_TAKEN'
  | 'BAD_REQUEST'
  | 'BAD_SIGNATURE'
  | 'BODY_TOO_LARGE'
  | 'GATEWAY_BUSY'
  | 'TOO_MANY_CONNECTIONS'
  | 'TOO_MANY_STREAMS'
  | 'UNKNOWN_REQUEST'
  | 'EARLIER_WRITE_STORED'
  | 'ID_REUSED'
  | 'IDEMPOTENCY_KEY_REUSED';

/** A fault of one request, and so no verdict on the service. */
export class RequestError extends Error {
  override readonly name = 'RequestError';
  readonly code: RequestErrorCode;

  constructor(code: RequestErrorCode, options?: ErrorOptions) {
    super(code, options);
    this.code = code;
  }
}

/** Ends a call whose client has closed its connection. No answer is sent, and it is no verdict on the service. */
export class ClientLeftError extends Error {
  override readonly name = 'ClientLeftError';
  readonly code = 'CLIENT_LEFT';
}

/** The service could not be reached, or gave no valid answer. It has the `code` of its cause, such as `ECONNRESET`. */
export class ServiceError extends Error {
  override readonly name = 'ServiceError';
  readonly code: string | undefined;

  constructor(cause: Error) {
    super(cause.message, { cause });
    // undici gives a parser's error no code, and its name says more than ours.
    this.code = codeOf(cause) ?? cause.name;
  }
}

/** A stored entry is no request that this version can read. That is no verdict on the service either. */
export class UnknownFormatError extends Error {
  override readonly name = 'UnknownFormatError';
  readonly code = 'UNKNOWN_FORMAT';
}

/** The `code` of anything thrown, if it has one. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | null | undefined)?.code;
}

/** Whether undici would not send the request as it stood. */
export function isUnsendable(error: unknown): boolean {
  const code = codeOf(error);
  return code === 'UND_ERR_INVALID_ARG' || code === 'UND_ERR_NOT_SUPPORTED';
}

const unreached = new WeakSet<object>();

/** Records that `error` ended an attempt before any byte of its request had left this process. */
export function markUnreached(error: Error): void {
  unreached.add(error);
}

/** Whether the transport has recorded that the service cannot have seen the request that `error` ended. */
export function isUnreached(error: unknown): boolean {
  return unreached.has(error as object);
}

/** Whether the service closed or reset a connection that had been made. */
export function isHangUp(error: unknown): boolean {
  const code = codeOf(error);
  return code === 'UND_ERR_SOCKET' || code === 'ECONNRESET' || code === 'EPIPE';
}
