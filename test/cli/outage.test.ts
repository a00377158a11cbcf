// The built command with its default rules, in real time, before a service in a process of its own.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { serve, serviceProcess } from '../support/command.js';

const statesOf = (gateway) => gateway.log.filter((entry) => 'to' in entry).map(({ to }) => to);

/** Sends requests, five at a time, until the circuit refuses one, and returns the statuses that came before. */
async function statusesUntilRefused(gateway) {
  const statuses = new Set();
  for (;;) {
    const answers = await Promise.all(Array.from({ length: 5 }, () => send(`${gateway.url}/200`)));
    const refusal = answers.find(({ problem }) => problem?.code === 'CIRCUIT_OPEN');
    for (const { status } of answers) if (status !== 503) statuses.add(status);
    if (refusal === undefined) continue;
    expect(refusal).toMatchObject({ status: 503, headers: { 'retry-after': expect.stringMatching(/^[1-9]\d*$/) } });
    return [...statuses];
  }
}

async function expectRecovery(gateway) {
  const observe = async () => [(await send(`${gateway.url}/200`)).status, statesOf(gateway).at(-1)];
  await expect.poll(observe).toEqual([200, 'closed']);
  expect(statesOf(gateway).slice(-2)).toEqual(['open', 'closed']);
}

test("a service's 404s trip nothing, nor do its 500s when they are not among the failure statuses", async () => {
  const service = await serviceProcess();
  const gateway = await serve('--upstream', service.url, '--failure-statuses', '502,503,504');

  for (const status of [404, 500]) {
    for (let i = 0; i < 30; i++) expect((await send(`${gateway.url}/${status}`)).status).toBe(status);
  }
  expect(statesOf(gateway)).toEqual([]);
});

test('a killed service gives 502s, then refusals, and is let back in once it has restarted', async () => {
  const service = await serviceProcess();
  const gateway = await serve('--upstream', service.url);
  expect((await send(`${gateway.url}/200`)).status).toBe(200);

  service.child.kill('SIGKILL');
  await once(service.child, 'exit');
  expect(await statusesUntilRefused(gateway)).toEqual([502]);

  await serviceProcess(service.port);
  await expectRecovery(gateway);
});

test('a frozen service gives 504s, then refusals, and is let back in once it has thawed', async () => {
  const service = await serviceProcess();
  const gateway = await serve('--upstream', service.url, '--timeout', '1s');
  await expect.poll(async () => (await send(`${gateway.url}/200`)).status).toBe(200);

  service.child.kill('SIGSTOP');
  expect(await statusesUntilRefused(gateway)).toEqual([504]);

  service.child.kill('SIGCONT');
  await expectRecovery(gateway);
});
