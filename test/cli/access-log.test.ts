import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { serveConfig } from '../support/command.js';
import { configFile } from '../support/config.js';
import { echoService } from '../support/servers.js';

test("a reload applies the access log's fields", async () => {
  const service = await echoService();
  const config = (accessLog) => `
listen: 0
admin: 0
accessLog: ${accessLog}
services: { app: { url: "${service.url}" } }
routes: [{ path: /, service: app }]`;
  const file = configFile(config('true'));
  const { url, log } = await serveConfig(file);
  await send(`${url}/a`);

  writeFileSync(file, config('{ fields: [path] }'));
  const { admin } = log.find((line) => line.admin);
  const headers = { 'content-type': 'application/json' };
  expect((await send(`${admin}/api/reload`, { method: 'POST', headers })).status).toBe(200);
  await send(`${url}/b?secret`);

  const logged = () => log.filter(({ msg }) => msg === 'request').map(({ path, client }) => ({ path, client }));
  await expect.poll(logged).toEqual([{}, { path: '/b' }]);
});
