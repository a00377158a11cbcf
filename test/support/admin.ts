import { pino } from 'pino';
import { createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished } from 'vitest';
import { openAdminPort } from '../../dist/admin/port.js';
import { Backlog } from '../../dist/backlog/backlog.js';
import { readBacklogSettings } from '../../dist/backlog/options.js';
import { REDACTION } from '../../dist/gateway/backlog/redaction.js';
import { encodeRequest, isReadableRequest } from '../../dist/gateway/backlog/stored-request.js';
import { send } from './clients.js';
import { scratchFile } from './scratch.js';

/** An admin port over these circuits, on a free port. `call` gives an answer with its `json`. */
export async function adminOver(circuits, options = {}) {
  const log = [];
  const admin = await openAdminPort({
    listen: { host: '127.0.0.1', port: 0 },
    services: circuits.map((circuit) => ({ circuit, upstream: { url: 'http://orders.test' } })),
    backlogs: [],
    redaction: REDACTION,
    isReady: () => true,
    log: pino({}, { write: (line) => log.push(JSON.parse(line)) }),
    ...options,
  });
  onTestFinished(() => admin.close());
  const url = `http://127.0.0.1:${new URL(admin.url).port}`;
  async function call(method, path, request = {}) {
    const answer = await send(url + path, { method, ...request });
    return { ...answer, json: /json/.test(answer.headers['content-type']) ? JSON.parse(answer.text) : undefined };
  }
  return { url, log, call, close: admin.close };
}

export function circuitNamed(name, options = {}) {
  const circuit = createCircuit({ name, ramp: false, ...options });
  onTestFinished(() => circuit.dispose());
  return circuit;
}

export function scratchStore() {
  const store = sqliteStore(scratchFile());
  onTestFinished(() => store.close());
  return store;
}

/** A backlog "events" of requests, on SQLite. Its circuit is held open, and its service says `service.status`. */
export function heldBacklog(store = scratchStore()) {
  const circuit = circuitNamed('orders');
  circuit.hold('open');
  const service = { status: 200 };
  const settings = readBacklogSettings({ name: 'events', circuit, store, deliver: () => new Response(null, service) });
  // A backlog from `createBacklog` would leave a gateway's requests alone.
  const entries = new Backlog({ ...settings, payloadKind: 'request-1', canRead: isReadableRequest });
  onTestFinished(() => entries.dispose());
  const queue = (id, { key, ...request } = {}) =>
    entries.send(
      Buffer.concat([
        encodeRequest({ method: 'POST', path: '/', headers: [], ...request }),
        request.body ?? Buffer.alloc(0),
      ]),
      {
        id,
        key,
      },
    );

  /** Has the service reject all that is pending. */
  async function killAll() {
    service.status = 400;
    circuit.release();
    await expect.poll(() => entries.stats()).toMatchObject({ pending: 0 });
    circuit.hold('open');
    service.status = 200;
  }
  return { circuit, entries, store, queue, killAll };
}

/** A real store behind a gate: `gate.before` runs ahead of each commit, and may hang or throw. */
export function gatedStore() {
  const store = scratchStore();
  const gate = { before: async () => {} };
  function backlog(name) {
    const storage = store.backlog(name);
    const commit = (batch) => gate.before().then(() => storage.commit(batch));
    return new Proxy(storage, { get: (_, method) => (method === 'commit' ? commit : storage[method].bind(storage)) });
  }
  return { gate, store: { ...store, backlog } };
}

/** A fleet store whose file cannot be made, since its folder is a file. */
export function brokenFleetStore() {
  const store = sqliteStore(`${import.meta.filename}/fleet.db`);
  onTestFinished(() => store.close());
  return store;
}
