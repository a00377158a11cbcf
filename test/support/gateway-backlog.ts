import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl } from '../../dist/gateway/stores/url.js';
import { send } from './clients.js';
import { gatewayTo } from './gateway.js';
import { httpService } from './servers.js';

/** A path for a backlog's file, in a folder that ends with the test. */
export function backlogFile() {
  const folder = mkdtempSync(join(tmpdir(), 'recloser-gateway-'));
  // A gateway that is stopping may still write here.
  onTestFinished(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
  return join(folder, 'backlog.db');
}

/**
 * A gateway with a backlog on SQLite, on the real clock. Its circuit does not trip by itself,
 * so `circuit.hold('open')` starts an outage and `replay()` ends it.
 */
export async function backlogGatewayTo(upstream, { file = backlogFile(), backlog, ...options } = {}) {
  const gateway = await gatewayTo(upstream, {
    clock: undefined,
    timeout: 30_000,
    trip: { consecutive: 1_000 },
    backlog: { store: await openBacklogStore(parseBacklogStoreUrl(`sqlite:${file}`, 'the store')), ...backlog },
    ...options,
  });
  const { entries } = gateway.backlog;
  return {
    ...gateway,
    entries,
    write: (path, request) => send(gateway.url + path, { method: 'POST', ...request }),
    replay() {
      gateway.circuit.release();
      return entries.drained();
    },
  };
}

/**
 * A service whose `got` has every whole request. It answers with its `status`, which a test may change,
 * and which may be a function of the request. With none, the test answers by hand.
 */
export async function recordingService(status) {
  const service = { status, got: [] };
  const server = await httpService(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (body === undefined) return;
    const { method, url, headers } = request;
    const got = { method, url, headers, key: headers['idempotency-key'], body, text: body.toString(), response };
    service.got.push(got);
    got.status = typeof service.status === 'function' ? service.status(got) : service.status;
    if (got.status) response.writeHead(got.status).end(`said ${got.status}`);
  });
  return Object.assign(service, server);
}

/** The id in a 202. */
export function idOf({ text }) {
  return JSON.parse(text).id;
}
