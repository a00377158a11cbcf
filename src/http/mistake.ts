import { type ErrorFacts, isCausedBy, matches } from './causes.js';
import { isAnswered } from './unreached.js';

/** The codes for a request that cannot be sent as it stands: undici's, Node's, and those of got and axios. */
const UNSENDABLE_CODES: readonly RegExp[] = [
  /^UND_ERR_(INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT_LENGTH_MISMATCH)$/,
  /^ERR_(INVALID_(URL|PROTOCOL|CHAR|HTTP_TOKEN)|HTTP_INVALID_HEADER_VALUE|UNESCAPED_CHARACTERS)$/,
  /^ERR_(UNSUPPORTED_PROTOCOL|FR_MAX_BODY_LENGTH_EXCEEDED)$/,
];

/** The messages for such a request, where it has no code of its own. */
const UNSENDABLE_MESSAGES: readonly RegExp[] = [
  // fetch, about the URL. The third is for a `file:` URL.
  /^(bad port|unknown scheme|not implemented\.{3} yet|Request cannot be constructed from a URL)/,
  // fetch, about the headers and the body
  /is an invalid header (name|value)|^Cannot convert argument to a ByteString/,
  /duplex option is req|be disturbed or locked|^Request with GET\/HEAD method cannot have body/,
  // Bun's fetch
  /^(fetch\(\) (URL is invalid|request with GET\/HEAD)|protocol must be http:|Header '.*' has invalid value)/,
  /^redirect must be one of 'follow'/,
  // Deno's and workerd's fetch
  /^(Invalid (URL: |header (name|value)(: ['"]|\.$))|Url scheme '.*' not supported|Failed to construct 'Request')/,
  /^(Invalid redirect value\. |Method is (not valid|forbidden)$|ReadableStream is locked or disturbed)/,
  /^(Fetch API cannot load: |Invalid HTTP method string: |Request with a GET or HEAD method cannot have a body)/,
  // axios
  /^(Unsupported protocol |Request body larger than maxBodyLength)/,
];

const marked = /* @__PURE__ */ new WeakSet<object>();

/** Records that an error is a caller's mistake, for code that can tell so from the request. */
export function markAsMistake(error: object): void {
  marked.add(error);
}

/** Whether a client would not send the request as its caller made it, so that the error says nothing of the service. */
export function isCallersMistake(error: unknown): boolean {
  return isCausedBy(error, isUnsendable, isAnswered);
}

/** Whether the service answered, but with more headers or more body than the caller lets its client accept. */
export function isPastCallersLimit(error: unknown): boolean {
  return isCausedBy(
    error,
    ({ code, message }) =>
      matches(code, /^(UND_ERR_(HEADERS_OVERFLOW|RES_EXCEEDED_MAX_SIZE)|HPE_HEADER_OVERFLOW)$/) ||
      matches(message, /^maxContentLength size/),
  );
}

function isUnsendable(error: ErrorFacts): boolean {
  return (
    marked.has(error) ||
    UNSENDABLE_CODES.some((pattern) => matches(error.code, pattern)) ||
    UNSENDABLE_MESSAGES.some((pattern) => matches(error.message, pattern))
  );
}
