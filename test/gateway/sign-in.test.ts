import { Agent } from 'node:http';
import { Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { begin, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';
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

test.each([
  { 'x-forwarded-for': '192.0.2.1' },
  { forwarded: 'for=192.0.2.1' },
  { via: '1.1 balancer' },
  { 'x-forwarded-proto': 'https' },
  { 'x-real-ip': '192.0.2.1' },
])("a sign-in with %j came through a proxy, whose next client does not get the user's session", async (proxied) => {
  const service = await httpService(({ socket, headers }, response) => {
    socket.user ??= headers.authorization?.split(' ')[1];
    response.end(socket.user ?? 'nobody');
  });
  const gateway = await gatewayTo(service.url);
  const balancer = clientOf(gateway);

  expect(await balancer.ask({ ...proxied, authorization: 'Negotiate ann' })).toBe('ann');

  expect([await balancer.ask(proxied), await balancer.ask()]).toEqual(['nobody', 'nobody']);
  expect(gateway.log.filter(({ level }) => level === 40)).toEqual([]);
});

test("after a sign-in through a proxy, its other clients' writes are stored, and the log has the way out", async () => {
  const gateway = await backlogGatewayTo((await signInService()).url);
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const write = (more) => gateway.write('/orders', { agent, headers: { via: '1.1 balancer', ...more } });
  await write({ authorization: 'NTLM hello' });
  gateway.circuit.hold('open');

  expect((await write()).status).toBe(202);
  expect(gateway.log.filter(({ msg }) => msg.includes('NTLM needs a TCP balancer'))).toHaveLength(1);
});

test('a signed-in write does not pass a stored one to its path', async () => {
  const service = await recordingService(({ text }) => (text === 'old' ? undefined : 200));
  const gateway = await backlogGatewayTo(service.url);
  const put = (path) => gateway.write(path, { method: 'PUT', headers: { authorization: 'NTLM ann' } });
  gateway.circuit.hold('open');
  await gateway.write('/a', { method: 'PUT', body: 'old' });
  gateway.circuit.release();
  await expect.poll(() => service.got).toHaveLength(1);

  expect((await put('/a')).problem?.code).toBe('EARLIER_WRITE_STORED');
  expect((await put('/b')).status).toBe(200);
});

test('a dead entry does not hold up a signed-in write to its path', async () => {
  const service = await recordingService(({ text }) => (text === 'old' ? 422 : 200));
  const gateway = await backlogGatewayTo(service.url);
  gateway.circuit.hold('open');
  await gateway.write('/a', { method: 'PUT', body: 'old' });
  await gateway.replay();

  expect((await gateway.write('/a', { method: 'PUT', headers: { authorization: 'NTLM ann' } })).status).toBe(200);
});
