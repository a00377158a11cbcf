import axios from 'axios';
import { createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { errorOf } from '../support/circuit.js';
import { httpService } from '../support/servers.js';

test.each([
  ['fetch, for its headers', (url) => fetch(url)],
  ['axios, for its headers', (url) => axios.get(url, { proxy: false })],
  ['axios, for its body', (url) => axios.get(`${url}/body`, { proxy: false, maxContentLength: 10 })],
])('an answer that is too large for %s fails the call, and is no failure of the service', async (_, call) => {
  const large = 'x'.repeat(100_000);
  const { url } = await httpService((request, response) =>
    request.url === '/body' ? response.end(large) : response.writeHead(200, { large }).end(),
  );
  const circuit = createCircuit({ name: 'orders' });
  for (let n = 0; n < 6; n++) expect(await errorOf(circuit.run(() => call(url)))).toBeInstanceOf(Error);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { ignore: 6, failure: 0 } });
});
