// One member of a fleet, as a process or a worker thread. It answers each message, and exits once they have ended.
import { parentPort } from 'node:worker_threads';
import { createCircuit } from 'recloser';

const { place, name, wallClockOff = 0, options } = JSON.parse(process.argv[2]);

const trueNow = Date.now;
Date.now = () => trueNow() + wallClockOff;
Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + wallClockOff });

async function connect({ redis, postgres, schema, path }) {
  if (path) return { store: (await import('recloser/sqlite')).sqliteStore(path) };
  if (redis) {
    const [{ Redis }, { redisStore }] = await Promise.all([import('ioredis'), import('recloser/redis')]);
    const client = new Redis(redis, { retryStrategy: () => 100 }).on('error', () => {});
    return { store: redisStore(client, { prefix: `${schema}:` }), close: () => client.disconnect() };
  }
  const [{ Pool }, { postgresStore }] = await Promise.all([import('pg'), import('recloser/postgres')]);
  const pool = new Pool({ connectionString: postgres, max: 2, allowExitOnIdle: true }).on('error', () => {});
  return { store: postgresStore(pool, { schema }) };
}

const { store, close } = await connect(place);
const circuit = createCircuit({ name, store, timeout: false, ...options });
const errors = [];
circuit.on('error', (error) => errors.push(error.message));

const OUTCOMES = {
  succeed: () => 'ok',
  fail: () => Promise.reject(new Error('connection reset')),
};

const slowCall = () => new Promise((resolve) => setTimeout(resolve, 100));

/** A busy machine may take longer than these wait for. */
async function insist(attempt) {
  while (!(await attempt())) await new Promise((resolve) => setTimeout(resolve, 50));
}

const COMMANDS = {
  ready: () => insist(() => circuit.ready()),
  flush: () => insist(() => circuit.flush()),
  dispose: () => circuit.dispose(),
  hold: (state) => circuit.hold(state),
  release: () => circuit.release(),
  admin: async () => (await (await import('recloser/admin')).serveAdmin(circuit, { listen: 0 })).url,
  look: () => ({ ...circuit.snapshot(), errors }),
  call: (outcome) => circuit.run(OUTCOMES[outcome]).catch(({ code }) => code ?? 'failed'),
  /** Keeps many slow calls waiting, from now on. */
  replay() {
    const next = () => circuit.run(slowCall, { wait: true }).then(next, next);
    for (let call = 0; call < 50; call++) next();
  },
  /** Answers once a call that never ends has been let through. */
  hang: () => new Promise((resolve) => circuit.run(() => new Promise(() => resolve()), { wait: true })),
};

const port = parentPort ?? process;
port.on('message', async ({ id, command, argument }) => {
  if (command === 'end') {
    close?.();
    if (parentPort) parentPort.unref();
    else process.disconnect();
    return;
  }
  const answer = { id, result: await COMMANDS[command](argument) };
  if (parentPort) parentPort.postMessage(answer);
  else process.send(answer);
});
