// The service behind every proxy: nginx, so that it is never what limits a Node one.
import { nginx } from './nginx.js';

export const ANSWER = '{"id":42,"status":"paid"}';

/** A request with these headers gets a 503. A stale answer does not depend on them. */
export const FAILING = { 'x-request-id': 'fail' };

export function service(port: number): string[] {
  const answer = `if ($http_x_request_id) { return 503; } default_type application/json; return 200 '${ANSWER}';`;
  return nginx(port, `location / { ${answer} } location = /status { stub_status; }`);
}

/** How many requests the service at `url` has had. */
export async function requestsAt(url: string): Promise<number> {
  const status = await (await fetch(`${url}/status`)).text();
  return Number(/requests\s+\d+ \d+ (\d+)/.exec(status)?.[1]);
}
