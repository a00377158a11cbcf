// A stall is real time in which no timer runs, so these tests use the real clock and a service in another thread.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { errorOf, record } from '../support/circuit.js';
import { scratchFile } from '../support/scratch.js';

const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const hang = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
const TOUCHY = { name: 'orders', trip: { consecutive: 1 } };

/** Answers each request after 20 ms, and posts a message as it arrives. */
async function serviceApart() {
  const worker = new Worker(
    `const { parentPort } = require('node:worker_threads');
     const server = require('node:http').createServer((_, response) => {
       parentPort.postMessage('request');
       setTimeout(() => response.end('ok'), 20);
     });
     server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));`,
    { eval: true },
  );
  onTestFinished(() => worker.terminate());
  const [port] = await once(worker, 'message');
  return { url: `http://127.0.0.1:${port}`, worker };
}

test.each([
  ['before the request has left', () => {}, undefined],
  ['while the answer arrives', (worker) => once(worker, 'message'), undefined],
  ["past the call's own timeout", (worker) => once(worker, 'message'), 900],
])('a call succeeds after a stall %s', async (_, moment, timeout) => {
  const { url, worker } = await serviceApart();
  const circuit = createCircuit({ ...TOUCHY, timeout: 1_000 });
  const call = circuit.run(({ signal }) => fetch(url, { signal }).then((response) => response.text()), { timeout });
  await moment(worker);
  stall(1_100);
  expect(await call).toBe('ok');
});

test('a timeout that a stall took most of fails its call, trips nothing, and is reported once', async () => {
  const circuit = createCircuit({ ...TOUCHY, timeout: 50 });
  const errors = record(circuit, 'error');
  const calls = [
    circuit.run(hang),
    circuit.run(hang, { signal: AbortSignal.timeout(40) }),
    circuit.run(() => new Promise((_, reject) => setTimeout(reject, 40, { code: 'ETIMEDOUT' }))),
  ].map(errorOf);
  stall(1_000);
  expect(await Promise.all(calls)).toMatchObject([
    { code: 'CALL_TIMEOUT' },
    { name: 'TimeoutError' },
    { code: 'ETIMEDOUT' },
  ]);
  expect([circuit.state, errors]).toMatchObject(['closed', [{ code: 'PROCESS_STALLED' }]]);
});

test("on a circuit without a timeout, a client's own timeout in a stall trips nothing", async () => {
  const circuit = createCircuit({ ...TOUCHY, timeout: false });
  const errors = record(circuit, 'error');
  const call = errorOf(circuit.run(hang, { signal: AbortSignal.timeout(40) }));
  stall(500);
  await call;
  expect([circuit.state, errors]).toMatchObject(['closed', [{ code: 'PROCESS_STALLED' }]]);
});

test('short stalls, however many, do not hide a service that hangs', async () => {
  const circuit = createCircuit({ ...TOUCHY, timeout: 1_500 });
  const stuttering = setInterval(stall, 1, 60);
  onTestFinished(() => clearInterval(stuttering));
  await expect(circuit.run(hang)).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(circuit.state).toBe('open');
});

test('a stall makes no call slow', async () => {
  const slow = { slowerThan: 400, ratio: 1, minCalls: 1, lastCalls: 1 };
  const circuit = createCircuit({ name: 'orders', trip: { slow } });
  const call = circuit.run(() => new Promise(setImmediate));
  stall(500);
  await call;
  expect(circuit.state).toBe('closed');
});

test('a write that was answered during a stall, longer than its claim, is not repeated', async () => {
  const { url, worker } = await serviceApart();
  const store = sqliteStore(scratchFile());
  let attempts = 0;
  const deliver = (body, { signal }) => fetch(url, { method: 'POST', body, signal }).finally(() => attempts++);
  const backlog = createBacklog({ name: 'events', circuit: createCircuit(TOUCHY), store, deliver });
  onTestFinished(() => backlog.dispose().then(() => store.close()));
  const sending = backlog.send('paid', { key: 'k' });
  await once(worker, 'message');
  stall(6_200);
  expect((await sending).status).toBe('delivered');
  expect([(await backlog.stats()).pending, attempts]).toEqual([0, 1]);
});
