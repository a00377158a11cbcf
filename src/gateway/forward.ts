import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Answer } from './answer.js';
import { RequestError } from './errors.js';
import { requestHeaders } from './headers.js';
import { climbsOut, pathOf } from './path.js';
import { sendProblem } from './problem.js';
import { relay } from './relay.js';
import type { Service } from './service.js';
import { Upload } from './upload.js';

/**
 * Answers one client's request from `service`. A client that leaves does not end the attempt: it runs on and is
 * judged, so a hung service trips its circuit even if every client gives up first.
 */
export async function forward(service: Service, request: IncomingMessage, response: ServerResponse): Promise<void> {
  let answer: Answer | undefined;
  try {
    const path = pathOf(request.url as string);
    if (path === undefined || (service.upstream.basePath !== '' && climbsOut(path))) throw new RequestError('BAD_PATH');
    const headers = requestHeaders(request);
    const upload = Upload.of(request, response);
    response.on('timeout', () => onIdle(response, upload));

    const body = upload === undefined ? undefined : await upload.body();
    answer = await service.call({ method: request.method as string, path, headers, body });
    if (response.destroyed) answer.discard();
    else relay(answer, response);
  } catch (error) {
    answer?.discard();
    if (!response.destroyed) sendProblem(response, error);
  }
}

/** Nothing has moved on the client's connection for the idle limit. */
function onIdle(response: ServerResponse, upload: Upload | undefined): void {
  if (response.headersSent) response.destroy();
  else if (upload?.isStarved) upload.destroy(new RequestError('UPLOAD_STALLED'));
  // The wait is for the service, which the circuit's timeout bounds. Look again later.
  else response.socket?.setTimeout(response.socket.timeout ?? 0);
}
