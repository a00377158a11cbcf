import type { IncomingMessage, ServerResponse } from 'node:http';
import { Answer } from './answer.js';
import type { Queued, RequestBacklog } from './backlog/request-backlog.js';
import { RequestError } from './errors.js';
import type { Fallback } from './fallback.js';
import { requestHeaders } from './headers.js';
import { climbsOut, pathOf } from './path.js';
import { sendProblem } from './problem.js';
import { relay } from './relay.js';
import type { Service } from './service.js';
import { Upload } from './upload.js';

/** Where a request goes, and what stands in when the service cannot take it. */
export interface Route {
  readonly service: Service;
  readonly backlog: RequestBacklog | undefined;
  /** For how many milliseconds a good answer may stand in. The routes of a gateway share one cache. */
  readonly stale?: number | undefined;
  /** Stands in when there is no stale answer. */
  readonly fallback?: Fallback | undefined;
}

/**
 * Answers one client's request by its route. A client that leaves does not end the attempt: it runs on and is
 * judged, so a hung service trips its circuit even if every client gives up first.
 */
export async function forward(route: Route, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { service, backlog } = route;
  let answer: Answer | undefined;
  try {
    const path = pathOf(request.url as string);
    if (path === undefined || (service.upstream.basePath !== '' && climbsOut(path))) throw new RequestError('BAD_PATH');
    const head = { method: request.method as string, path, headers: requestHeaders(request) };
    const upload = Upload.of(request, response);
    response.on('timeout', () => onIdle(response, upload));

    const result = backlog?.takes(head.method)
      ? await backlog.call(head, upload)
      : await service.call({ ...head, body: upload && (await upload.body()) });
    if (!(result instanceof Answer)) return sendQueued(response, result);
    answer = result;
    if (response.destroyed) answer.discard();
    else relay(answer, response);
  } catch (error) {
    answer?.discard();
    if (!response.destroyed) sendProblem(response, error);
  }
}

function sendQueued(response: ServerResponse, { id }: Queued): void {
  const body = JSON.stringify({ id });
  const headers = { 'Content-Type': 'application/json', 'Content-Length': body.length, 'Recloser-Source': 'backlog' };
  response.writeHead(202, headers).end(body);
}

/** Nothing has moved on the client's connection for the idle limit. */
function onIdle(response: ServerResponse, upload: Upload | undefined): void {
  if (response.headersSent) response.destroy();
  else if (upload?.isStarved) upload.destroy(new RequestError('UPLOAD_STALLED'));
  // The wait is for the service, which the circuit's timeout bounds. Look again later.
  else response.socket?.setTimeout(response.socket.timeout ?? 0);
}
