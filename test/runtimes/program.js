// The program that each runtime serves. Its circuits are made at the top of the module, and so outlive each request.
import { CircuitError, createCircuit, createCircuitGroup, createHosts, protectFetch } from 'recloser';

const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
const never = () => new Promise(() => {});
const fail = () => Promise.reject(new Error('down'));

/** `service` is the test's server, and `closed` a URL at which nothing listens. */
export function createActions({ service, closed }) {
  const touchy = { trip: { consecutive: 2 }, cooldown: 150, probes: { calls: 1 } };
  const single = { limit: { concurrency: 1 }, timeout: false };
  const options = {
    timeouts: { timeout: 300 },
    handedOver: { limit: { concurrency: 1 }, timeout: false },
    outage: touchy,
    checked: { ...touchy, healthCheck: async () => (await fetch(`${service}/health`)).ok },
    waited: touchy,
    lostProbe: { ...touchy, timeout: 60_000 },
    lostCall: single,
    cancelled: { limit: { concurrency: 1 }, timeout: 60_000 },
    lostBody: single,
    lostWaiter: single,
    retried: { retry: { attempts: 3, backoff: 10 } },
    hedged: { hedge: true },
    hosts: { hosts: createHosts([closed, service]) },
    ejected: { hosts: createHosts([`${service}/east`], { standby: [`${service}/west`] }) },
    redirected: { hosts: createHosts([`${service}/one`, `${service}/two`]) },
  };
  const names = [...Object.keys(options), 'fetch', 'streams', 'stale', 'shared', 'mistakes'];
  const circuits = Object.fromEntries(names.map((name) => [name, createCircuit({ name, ...options[name] })]));
  const group = createCircuitGroup({ name: 'origins' });
  const get = (path, init) => fetch(service + path, init);
  const text = async (response) => (await response).text();
  const read = {
    text: circuits.shared.protect((path) => text(get(path)), { coalesce: { key: (path) => path } }),
    response: circuits.shared.protect((path) => get(path), { coalesce: { key: (path) => path } }),
  };
  const sharers = {};
  const counted = (path, call) => {
    sharers[path] = (sharers[path] ?? 0) + 1;
    return call;
  };

  const actions = {
    ok: (circuit, call) => circuit.run(() => 'ok', call),
    down: (circuit) => circuit.run(fail),
    hang: (circuit, call) => circuit.run(never, call),
    get: (circuit, { path, ...call }) => circuit.run(({ signal }) => text(get(path, { signal })), call),
    fallback: (circuit) => circuit.run(fail, { fallback: (error) => `spare after ${error.message}` }),
    snapshot: (circuit) => circuit.snapshot(),
    fetch: (circuit, { path, ...init }) => text(protectFetch(circuit)(service + path, init)),
    fetchFromHosts: (circuit, { path, ...init }) => text(protectFetch(circuit)(path, init)),
    relay: (circuit, { path }) => protectFetch(circuit)(service + path),
    fetchByOrigin: (_, { path }) => text(protectFetch(group)(service + path, { signal: AbortSignal.timeout(60_000) })),
    head: async (circuit, { path }) => (await protectFetch(circuit)(service + path)).status,
    post: (circuit, { path }) => text(circuit.run(({ host }) => fetch(host + path, { method: 'POST', body: 'x' }))),
    malformed: (circuit, { url = service, ...init }) => circuit.run(() => fetch(url, init)),
    stale: (circuit, { path }) => text(circuit.run(() => get(path), { stale: { key: path, maxAge: 60_000 } })),
    staleHead: async (circuit, { path }) =>
      (await circuit.run(() => get(path), { stale: { key: path, maxAge: 60_000 } })).status,
    sharedText: (_, { path }) => counted(path, read.text(path)),
    sharedResponse: (_, { path }) => text(counted(path, read.response(path))),
    sharers: (_, { path }) => sharers[path],
    async stream(circuit, { stalls }) {
      async function* source() {
        yield 'a';
        yield await (stalls ? never() : sleep(10, 'b'));
      }
      let items = '';
      for await (const item of circuit.stream(source, { idle: stalls ? 100 : 60_000 })) items += item;
      return items;
    },
    /** Answers while another action is under way, which workerd then drops. */
    async leave(circuit, { action, ...input }) {
      Promise.resolve(actions[action](circuit, input)).catch(() => {});
      await get('/may-leave');
      return 'left';
    },
  };
  return { actions, circuits };
}

/** Runs the action that a request names, and answers with its value, or with its error's code or message. */
export function createHandler({ actions, circuits }) {
  return async (request) => {
    const { action, circuit, input } = await request.json();
    try {
      const value = await actions[action](circuits[circuit], input);
      return value instanceof Response ? value : Response.json(value ?? null);
    } catch (error) {
      return Response.json(error instanceof CircuitError ? error.code : error.message);
    }
  };
}
