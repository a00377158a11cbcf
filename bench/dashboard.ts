// What watching costs a process with 500 circuits and a group of 10,000: the size of each answer, and how long the
// event loop stands still. The client is a worker thread, so that its parsing does not count.
import { once } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { mock } from 'node:test';
import { Worker } from 'node:worker_threads';
import { serveAdmin } from '../dist/admin/index.js';
import { createCircuit, createCircuitGroup } from '../dist/index.js';
import { format } from './statistics.js';

const CIRCUITS = 500;
const MEMBERS = 10_000;
const SAMPLES = 300;
const READS = 5;

const CLIENT = `
  const { parentPort } = require('node:worker_threads');
  parentPort.on('message', async (url) => parentPort.postMessage((await (await fetch(url)).arrayBuffer()).byteLength));`;

export async function run(): Promise<void> {
  const circuits = Array.from({ length: CIRCUITS }, (_, number) => createCircuit({ name: `service-${number}` }));
  const group = createCircuitGroup({ name: 'shops' });
  // The history is filled by driving the sampler's timer, and not by waiting for five minutes.
  mock.timers.enable({ apis: ['setInterval'] });
  const admin = await serveAdmin([...circuits, group], { listen: 0 });
  for (let key = 0; key < MEMBERS; key++) group.get(`shop-${key}`).hold('open');
  const start = performance.now();
  for (let second = 0; second < SAMPLES; second++) mock.timers.tick(1_000);
  console.log(`Each second's sample takes ${format((performance.now() - start) / SAMPLES, 1)} ms.`);
  mock.timers.reset();

  const client = new Worker(CLIENT, { eval: true, execArgv: [] });
  const read = async (path: string): Promise<number> => {
    client.postMessage(new URL(path, admin.url).href);
    return (await once(client, 'message'))[0];
  };
  const requests = {
    'the overview, each second': 'api/overview',
    'an unfolded card, at first': 'api/circuits?name=service-1&history=1',
    'an unfolded card, with no new sample': `api/circuits?name=service-1&history=1&after=${Date.now()}`,
    "the group's card, at first": 'api/circuits?name=shops&history=1',
    'every history, which the page never asks for': 'api/circuits?history=1',
  };
  for (const [name, path] of Object.entries(requests)) {
    const bytes = await read(path);
    const delay = monitorEventLoopDelay({ resolution: 1 });
    delay.enable();
    for (let turn = 0; turn < READS; turn++) {
      await new Promise((resolve) => setTimeout(resolve, 10));
      await read(path);
    }
    delay.disable();
    console.log(`${name}: ${format(bytes / 1_000, 1)} KB, longest stall ${format(delay.max / 1e6, 1)} ms`);
  }
  await Promise.all([client.terminate(), admin.close()]);
}
