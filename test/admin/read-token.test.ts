import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { serveAdmin } from '../../dist/admin/index.js';
import { createCircuit } from '../../dist/index.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';

const ask = (url, token, method = 'GET') => send(url, { method, headers: { authorization: `Bearer ${token}` } });

test('the read token sees counts and no entry, changes nothing, and is replaced by a reload', async () => {
  const service = await recordingService(200);
  const textOf = (readToken) => `admin: { listen: 0, token: full, readToken: ${readToken} }
services: { shop: { url: "${service.url}" } }
routes: [{ path: /, service: shop, backlog: true }]`;
  const file = configFile(textOf('007'));
  const { adminUrl, reload } = await gatewayFrom(file);

  for (const path of ['metrics', 'api/overview', 'api/circuits', 'api/backlogs', 'api/backlogs/partitions?name=shop'])
    expect((await ask(`${adminUrl}/${path}`, '007')).status, path).toBe(200);
  const refused = {
    GET: ['entries', 'entry', 'find', 'causes', 'keys'].map((path) => `backlogs/${path}`),
    POST: [
      'reload',
      ...['hold', 'release', 'reset'].map((path) => `circuits/${path}`),
      ...['retry', 'drop', 'erase', 'pause', 'resume'].map((path) => `backlogs/${path}`),
    ],
  };
  for (const [method, paths] of Object.entries(refused)) {
    for (const path of paths) {
      const { problem } = await ask(`${adminUrl}/api/${path}?name=shop`, '007', method);
      expect(problem, path).toMatchObject({ status: 403, code: 'READ_ONLY' });
    }
  }
  expect((await ask(`${adminUrl}/api/access`, '007')).text).toBe('{"readOnly":true}');
  expect((await ask(`${adminUrl}/api/access`, 'full')).text).toBe('{"readOnly":false}');

  writeFileSync(file, textOf('newer'));
  await reload();
  expect((await ask(`${adminUrl}/metrics`, '007')).status).toBe(401);
  expect((await ask(`${adminUrl}/metrics`, 'newer')).status).toBe(200);
});

test('serveAdmin takes a read token, but only beside a different one', async () => {
  const circuit = createCircuit({ name: 'shop' });
  const { url, close } = await serveAdmin(circuit, { listen: 0, token: 'full', readToken: 'look' });
  onTestFinished(close);
  expect((await ask(`${url}/api/circuits`, 'look')).status).toBe(200);
  expect((await ask(`${url}/api/circuits/hold?name=shop&state=open`, 'look', 'POST')).status).toBe(403);
  expect(circuit.state).toBe('closed');
  await expect(serveAdmin(circuit, { listen: 0, readToken: 'look' })).rejects.toThrow('needs a token beside it');
  await expect(serveAdmin(circuit, { listen: 0, token: 'a', readToken: 'a\n' })).rejects.toThrow('is the same');
});
