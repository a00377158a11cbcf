import { Agent } from 'node:http';
import { Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { begin, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { backlogGatewayTo } from '../support/gateway-backlog.js';
import { scriptedService } from '../support/routes.js';
import { httpService } from '../support/servers.js';

/** Signs in a connection in two legs: `hello`, and then the user's name. Answers with the name of the connection's user. */
function signInService() {
  const greeted = new WeakSet();
  const users = new WeakMap();
  return httpService(({ socket, headers }, response) => {
    const token = (headers.authorization ?? headers['proxy-authorization'])?.split(' ')[1];
    if (token === 'hello') greeted.add(socket);
    else if (token && greeted.has(socket)) users.set(socket, token);
    response.writeHead(users.has(socket) ? 200 : 401).end(users.get(socket) ?? 'nobody');
  });
}

/** A client that keeps to one connection. */
function clientOf({ url }) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  return { ask: async (headers) => (await send(url, { agent, headers })).text, leave: () => agent.destroy() };
}

const get = (headers, client) => ({ method: 'GET', path: '/', headers, body: undefined, client });

test.each([
  ['authorization', 'NTLM'],
  ['Authorization', 'negotiate'],
  ['authorization', 'Kerberos'],
  ['proxy-authorization', 'NTLM'],
])('clients that sign in with %s: %s keep their own sessions, and a stranger gets none', async (name, scheme) => {
  const gateway = await gatewayTo((await signInService()).url);
  const [ann, bob, stranger] = [clientOf(gateway), clientOf(gateway), clientOf(gateway)];

  await ann.ask({ [name]: `${scheme} hello` });
  await bob.ask({ [name]: `${scheme} hello` });
  await ann.ask({ [name]: `${scheme} ann` });
  await bob.ask({ [name]: `${scheme} bob` });

  expect([await stranger.ask(), await ann.ask(), await bob.ask()]).toEqual(['nobody', 'ann', 'bob']);
});

test("a signed-in connection closes with its client's", async () => {
  const service = await signInService();
  const ann = clientOf(await gatewayTo(service.url));
  await ann.ask({ authorization: 'NTLM hello' });
  expect(service.sockets.size).toBe(1);

  ann.leave();

  await expect.poll(() => service.sockets.size).toBe(0);
});

test('a signed-in request whose client leaves is still judged', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  const { request } = begin(gateway.url, { headers: { authorization: 'NTLM hello' } });
  request.end();
  await expect.poll(() => service.seen.length).toBe(1);

  request.destroy();
  await expect.poll(() => request.socket.closed).toBe(true);
  service.seen[0].response.end();

  await expect.poll(() => gateway.circuit.snapshot().totals).toMatchObject({ success: 1, failure: 0 });
  await expect.poll(() => service.sockets.size).toBe(0);
});

test('a sign-in with no client, as on a replay, has a connection that nobody else gets', async () => {
  const { service, seen } = await scriptedService();

  for (const headers of [['Authorization', 'Negotiate a'], ['Authorization', 'Negotiate b'], []]) {
    const answer = await service.call(get(headers));
    await expect.poll(() => answer.isStreaming).toBe(false);
  }

  expect(new Set(seen.map(({ request }) => request.socket)).size).toBe(3);
});

test('requests and answers are bound to their connection from the sign-in on, and not by other credentials', async () => {
  const { service } = await scriptedService();
  const client = new Socket();
  const isBound = async (headers, from) => {
    const request = get(headers, from);
    const foreseen = service.isConnectionBound(request);
    expect((await service.call(request)).isConnectionBound).toBe(foreseen);
    return foreseen;
  };

  expect(await isBound(['Authorization', 'Bearer ntlm'], client)).toBe(false);
  expect(await isBound(['Authorization', 'NTLM a'], client)).toBe(true);
  expect(await isBound([], client)).toBe(true);
  expect(await isBound([], new Socket())).toBe(false);
});

test('a write on a signed-in connection is not stored, since its replay could never be signed in', async () => {
  const gateway = await backlogGatewayTo((await signInService()).url);
  gateway.circuit.hold('open');

  const answer = await gateway.write('/orders', { headers: { authorization: 'NTLM hello' } });

  expect([answer.status, (await gateway.entries.stats()).pending]).toEqual([503, 0]);
});
