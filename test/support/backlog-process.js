// A process with a backlog, which posts to a service. It sends what comes on stdin, and reports on stdout, as JSON lines.
import { writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { createBacklog, createCircuit } from 'recloser';
import { openStore } from './open-store.js';

const { place, url, speed = 1, deadAfter } = JSON.parse(process.argv[2]);

/** The machine's monotonic clock, which all processes share, made to run faster. */
const clock = {
  now: () => (Number(process.hrtime.bigint()) / 1e6) * speed,
  setTimeout: (callback, ms) => setTimeout(callback, ms / speed),
  clearTimeout,
};

/** Written at once, so that no kill comes between an answer and the test's knowing of it. */
const report = (message) => writeSync(1, `${JSON.stringify(message)}\n`);

const backlog = createBacklog({
  name: 'events',
  circuit: createCircuit({ name: 'orders', clock, timeout: 600_000 }),
  store: (await openStore(place, speed === 1 ? {} : { clock })).store,
  deadAfter,
  deliver(payload, { id, signal, replay }) {
    if (payload === 'killer' && replay) process.kill(process.pid, 'SIGKILL');
    return fetch(`${url}/${id}`, { method: 'POST', headers: { 'x-pid': process.pid, 'x-replay': replay }, signal });
  },
});

await backlog.stats();
report({ status: 'ready' });
for await (const line of createInterface(process.stdin)) {
  const { payload = null, ...options } = JSON.parse(line);
  backlog.send(payload, options).then(
    ({ status, id }) => report({ status, id }),
    ({ code }) => report({ status: code, id: options.id }),
  );
}
