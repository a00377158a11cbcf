// Web frameworks steer a request by throwing. Such a value is no error, and must reach the framework as it is.
import { isResponse } from './answer.js';
import { type ErrorFacts, isCausedBy, isError, matches } from './causes.js';

/** What Next.js puts in `digest` or `code` to redirect, to show an error page, or to give up rendering ahead of time. */
const NEXT_SIGNAL =
  /^(NEXT_(REDIRECT|NOT_FOUND|HTTP_ERROR_FALLBACK|PRERENDER_INTERRUPTED|STATIC_GEN_BAILOUT)|DYNAMIC_SERVER_USAGE|BAILOUT_TO_CLIENT_SIDE_RENDERING|HANGING_PROMISE_REJECTION)(;|$)/;

/** Whether a framework threw this, or what it wraps, in order to steer. Never throws. */
export function isControlFlow(thrown: unknown): boolean {
  return isCausedBy(thrown, (link) => isFromNext(link) || isFromRouter(link));
}

function isFromNext({ digest, code, message, $$typeof }: ErrorFacts): boolean {
  return (
    matches(digest, NEXT_SIGNAL) ||
    matches(code, NEXT_SIGNAL) ||
    // React postpones a part of the page. Some versions mark the error, and others only say so.
    $$typeof === Symbol.for('react.postpone') ||
    matches(message, /^Route .* needs to bail out of prerendering at this point/)
  );
}

function isFromRouter(thrown: ErrorFacts): boolean {
  if (isError(thrown as unknown)) return false;
  // TanStack Router
  if (thrown.isNotFound === true || thrown.isRedirect === true) return true;
  const isRedirect = typeof thrown.status === 'number' && thrown.status >= 300 && thrown.status < 400;
  // SvelteKit throws `{ status, location }`. Remix and React Router throw a `Response`, which has no URL since no service sent it.
  return isRedirect && (isResponse(thrown) ? thrown.url === '' : typeof thrown.location === 'string');
}
