import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { serve } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';

function fromFlag(url) {
  const store = ['--backlog-store', `sqlite:${scratchFile('backlog.db')}`];
  return serve('--upstream', url, '--backlog', ...store, '--backlog-delivered-statuses', '303', '--admin', '0');
}

function fromFile(url) {
  const route = '{ path: /, service: a, backlog: { deliveredStatuses: [303] } }';
  return gatewayFrom(configFile(`admin: 0\nservices: { a: { url: "${url}" } }\nroutes: [${route}]`));
}

test.each([
  ['a flag', fromFlag],
  ['the config', fromFile],
])('a replay that gets a 303 is delivered if %s says so', async (_, start) => {
  const service = await recordingService(503);
  const gateway = await start(service.url);
  const admin = gateway.adminUrl ?? gateway.log.find((line) => 'admin' in line).admin;
  expect((await send(gateway.url, { method: 'POST', body: 'order' })).status).toBe(202);

  service.status = 303;

  await expect.poll(async () => (await send(`${admin}/metrics`)).text).toMatch(/backlog_replayed_total\{.*\} 1\n/);
});
