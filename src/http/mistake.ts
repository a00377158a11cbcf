import { type ErrorFacts, isCausedBy, matches } from './causes.js';
import { isAnswered } from './unreached.js';

/** undici's and Node's codes for a request that cannot be sent as it stands. */
const UNDICI_CODES = /^UND_ERR_(INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT_LENGTH_MISMATCH)$/;
const NODE_CODES = /^ERR_(INVALID_(URL|PROTOCOL|CHAR|HTTP_TOKEN)|HTTP_INVALID_HEADER_VALUE|UNESCAPED_CHARACTERS)$/;

/** fetch gives these no code. The third is for a `file:` URL. */
const FETCH_MESSAGES =
  /^(bad port|unknown scheme|not implemented\.{3} yet)|duplex option is req|be disturbed or locked/;

const marked = /* @__PURE__ */ new WeakSet<object>();

/** Records that an error is a caller's mistake, for code that can tell so from the request. */
export function markAsMistake(error: object): void {
  marked.add(error);
}

/** Whether a client would not send the request as its caller made it, so that the error says nothing of the service. */
export function isCallersMistake(error: unknown): boolean {
  return isCausedBy(error, isUnsendable, isAnswered);
}

function isUnsendable(error: ErrorFacts): boolean {
  const { code, message } = error;
  return (
    marked.has(error) || matches(code, UNDICI_CODES) || matches(code, NODE_CODES) || matches(message, FETCH_MESSAGES)
  );
}
