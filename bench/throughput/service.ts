// The service behind every proxy: nginx, so that it is never what limits a Node one.
import { freePort } from '../../tools/throwaway-server.js';
import { CERTIFICATE, KEY, saved } from './files.js';
import { nginx } from './nginx.js';
import { ask, Server } from './server.js';

export const ANSWER = '{"id":42,"status":"paid"}';

export const BODIES = { '100kB': 'x'.repeat(100_000), '10MB': 'x'.repeat(10_000_000) };

/** A request with these headers gets a 503. A stale answer does not depend on them. */
export const FAILING = { 'x-request-id': 'fail' };

const ports = [await freePort(), await freePort(), await freePort()] as const;
const securePort = await freePort();

/** One process listens at all of these. */
export const SERVICE = `http://127.0.0.1:${ports[0]}`;
export const HOSTS = ports.map((port) => `http://127.0.0.1:${port}`);
export const SECURE_SERVICE = `https://127.0.0.1:${securePort}`;

export function startService(): Server {
  const config = `
    listen 127.0.0.1:${ports[1]}; listen 127.0.0.1:${ports[2]};
    listen 127.0.0.1:${securePort} ssl; ssl_certificate ${CERTIFICATE}; ssl_certificate_key ${KEY}; ssl_protocols TLSv1.3;
    default_type application/json; sendfile on; client_max_body_size 16m; client_body_buffer_size 16m;
    location / { if ($http_x_request_id) { return 503; } return 200 '${ANSWER}'; }
    ${Object.entries(BODIES)
      .map(([size, body]) => `location = /download/${size} { alias ${saved(body)}; }`)
      .join('\n')}
    # A plain return would answer before the body is in. A mirror makes nginx read all of it first.
    location = /upload { mirror /nothing; log_not_found off; error_page 404 = /uploaded; }
    location = /nothing { return 204; }
    location = /uploaded { add_header Bytes-Received $request_length; return 200 '${ANSWER}'; }
    location = /host { return 200 $scheme://$server_addr:$server_port; }
    location = /status { stub_status; }`;
  return new Server(1, nginx(ports[0], config), SERVICE);
}

/** How many requests the service has had. */
export async function requestsServed(): Promise<number> {
  const { text } = await ask(`${SERVICE}/status`);
  return Number(/requests\s+\d+ \d+ (\d+)/.exec(text)?.[1]);
}
