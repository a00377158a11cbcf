// A service with no base path is sent `/` for both `/app` and `/app/`, so it cannot tell that a visitor left out the
// slash. The browser would then resolve the page's `style.css` to `/style.css`, which is outside the route.
import type { IncomingMessage } from 'node:http';
import type { Route } from '../route-table.js';
import { writeHead } from './head.js';
import type { Reply } from './reply.js';

// A browser that opens a page lists this type first.
const WANTS_PAGE = /^text\/html\s*(?:[,;]|$)/i;

/** Whether a browser asks for the page at a stripped prefix, with no slash after it. `rest` is what follows the prefix. */
export function lacksSlash(request: IncomingMessage, { stripPrefix, service }: Route, rest: string): boolean {
  if (!stripPrefix || rest.startsWith('/') || service.hasBasePath) return false;
  return (request.method === 'GET' || request.method === 'HEAD') && WANTS_PAGE.test(request.headers.accept ?? '');
}

/** The redirect is temporary and not to be kept, since an API client gets the service's answer at the same URL. */
export function slashReply(prefix: string, query: string): Reply {
  const headers = ['Location', `${prefix}/${query}`, 'Cache-Control', 'no-store', 'Content-Length', '0'];
  return { sendTo: (response) => writeHead(response, 302, headers).end() };
}
