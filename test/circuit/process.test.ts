import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

/** Runs a script in a process of its own, which must end by itself long before any of its circuit's hours are up. */
async function outputOf(script) {
  const source = `import { createCircuit } from 'recloser'; const hour = 3_600_000; ${script}`;
  const args = ['--expose-gc', '--input-type=module', '--eval', source];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
    cwd: import.meta.dirname,
    timeout: 45_000,
  });
  expect(stderr).toBe('');
  return stdout.trim();
}

test.each(['', 'await circuit.dispose();'])(
  'a script that trips a circuit and ends with "%s" exits',
  async (ending) => {
    const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders', timeout: hour, cooldown: hour });
    await circuit.run(() => 'ok', { timeout: 2 * hour });
    while (circuit.state === 'closed') await circuit.run(() => Promise.reject(new Error())).catch(() => {});
    circuit.hold('open', { for: hour });
    console.log(circuit.state);
    ${ending}
  `);
    expect(output).toBe('open');
  },
);

test('a pending call keeps the process alive until its timeout, and no longer', async () => {
  const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders', timeout: 50 });
    await circuit.run(() => 'ok');
    await circuit.run(() => new Promise(() => {})).catch(({ code }) => console.log(code));
  `);
  expect(output).toBe('CALL_TIMEOUT');
});

test('a caller who waits for the quota keeps the process alive', async () => {
  const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders', limit: { waiting: 1, rate: { calls: 1, per: 50 } } });
    console.log(await circuit.run(() => 'first'), await circuit.run(() => 'second'));
  `);
  expect(output).toBe('first second');
});

test('the heap stays flat over a million calls', async () => {
  const growth = await outputOf(`
    const circuit = createCircuit({ name: 'orders', timeout: hour });
    const { signal } = new AbortController();
    const error = new Error();
    async function heapAfter(calls) {
      for (let call = 1; call <= calls; call++) {
        if (call % 10) await circuit.run(() => [call]);
        else await circuit.run(() => Promise.reject(error), { signal, fallback: () => [] });
      }
      gc();
      return process.memoryUsage().heapUsed;
    }
    const before = await heapAfter(50_000);
    console.log((await heapAfter(1_000_000)) - before);
  `);
  // Under a byte a call: less than a pointer for each failure.
  expect(Number.parseInt(growth, 10)).toBeLessThan(500_000);
});

test("finished calls' arguments, results and errors can be collected while the circuit lives", async () => {
  const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders', timeout: hour, trip: { consecutive: 1 }, cooldown: hour });
    const references = [];
    const watched = (value) => (references.push(new WeakRef(value)), value);
    const call = circuit.protect(async ({ fails }) => {
      if (fails) throw watched(new Error());
      return watched({});
    });
    async function callThrice() {
      for (const fails of [false, true, false]) await call(watched({ fails })).catch(() => {});
    }
    await callThrice();
    await new Promise(setImmediate);
    gc();
    console.log(circuit.state, references.length, references.filter((reference) => reference.deref()).length);
  `);
  expect(output).toBe('open 5 0');
});

test('a waiting call keeps the process alive, even under a hold with no end', async () => {
  const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders' });
    circuit.hold('open');
    setTimeout(() => circuit.release(), 200).unref();
    console.log(await circuit.run(() => 'delivered', { wait: true }));
  `);
  expect(output).toBe('delivered');
});

test('a replay that waits in the background does not', async () => {
  const output = await outputOf(`
    const circuit = createCircuit({ name: 'orders' });
    circuit.hold('open', { for: hour });
    const { CircuitContract } = await import('../../dist/circuit/contract.js');
    console.log(new CircuitContract(circuit).inBackground(new AbortController().signal)() instanceof Promise);
  `);
  expect(output).toBe('true');
});
