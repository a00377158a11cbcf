import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { fillUntilBlocked, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService, httpService, rawService } from '../support/servers.js';

const HANDSHAKE = { connection: 'Upgrade', upgrade: 'websocket' };
const RAW_HANDSHAKE = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';
const SWITCHING = 'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';
const FLOOD_BYTES = 200_000_000;

async function webSocketService() {
  const service = await httpService();
  const peers = [];
  new WebSocketServer({ server: service.server }).on('connection', (peer, request) => {
    peers.push({ peer, request });
    peer.on('message', (data) => peer.send(data));
  });
  return { ...service, peers };
}

async function open(url, protocol) {
  const client = new WebSocket(url, protocol);
  await once(client, 'open');
  return client;
}

async function echo(client, message) {
  client.send(message);
  return (await once(client, 'message'))[0];
}

test('a WebSocket carries messages and its closing code, long after its handshake has left the circuit', async () => {
  const service = await webSocketService();
  const gateway = await gatewayTo(`${service.url}/v2`, { limit: { concurrency: 1 } });
  const client = await open(`${gateway.url}/chat?room=1`, 'orders');
  await open(gateway.url);
  gateway.clock.advance(60_000);

  const large = Buffer.alloc(2_000_000, 'abc');
  expect(large.equals(await echo(client, large))).toBe(true);
  expect([client.protocol, service.peers[0].request.url]).toEqual(['orders', '/v2/chat?room=1']);
  service.peers[0].peer.close(4_000);
  expect((await once(client, 'close'))[0]).toBe(4_000);
  expect(gateway.circuit.state).toBe('closed');
});

test('a failed handshake counts, and a refused one gets the usual problem', async () => {
  const gateway = await gatewayTo((await httpService((_request, response) => response.writeHead(500).end())).url);
  expect((await send(gateway.url, { headers: HANDSHAKE })).status).toBe(500);
  expect((await send(gateway.url, { headers: HANDSHAKE })).problem.code).toBe('CIRCUIT_OPEN');
});

test('a hung handshake times out', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  const answer = send(gateway.url, { headers: HANDSHAKE });
  await vi.waitFor(() => expect(service.seen).toHaveLength(1));
  gateway.clock.advance(1_000);
  expect((await answer).status).toBe(504);
});

test('a declined handshake is a plain answer, however large', async () => {
  const body = 'no'.repeat(2_000_000);
  const gateway = await gatewayTo((await httpService((_request, response) => response.writeHead(403).end(body))).url);
  const { status, text } = await send(gateway.url, { headers: HANDSHAKE });
  expect([status, text.length]).toEqual([403, body.length]);
});

test('bytes that come with the 101 are not lost', async () => {
  const gateway = await gatewayTo((await rawService(`${SWITCHING}hello`)).url);
  const client = rawClient(gateway.url, RAW_HANDSHAKE);
  await vi.waitFor(() => expect(client.received).toBe(`${SWITCHING}hello`));
});

test('an offer of h2c is served as a plain request, with its body', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);
  const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AAEAAEAA' };
  for (const body of ['small', 'large'.repeat(100_000)]) {
    expect((await send(gateway.url, { method: 'POST', headers, body })).text).toBe(body);
  }
  expect(service.seen[0].request.headers.upgrade).toBeUndefined();
});

test('a client that does not read holds the service back, and its leaving closes the other side', async () => {
  const service = await webSocketService();
  const client = await open((await gatewayTo(service.url)).url);
  // The flood is no valid frame, which the client finds out as it leaves.
  client.on('error', () => {}).pause();
  expect(await fillUntilBlocked(service.peers[0].request.socket, FLOOD_BYTES)).toBeLessThan(FLOOD_BYTES);
  client.terminate();
  await vi.waitFor(() => expect(service.sockets.size).toBe(0));
});

test('a silent tunnel is cut at the idle limit', async () => {
  const service = await webSocketService();
  await once(await open((await gatewayTo(service.url, { limits: { idle: 500 } })).url), 'close');
  await vi.waitFor(() => expect(service.sockets.size).toBe(0));
});

test('a handshake pipelined behind an unanswered request closes the connection, and harms nothing', async () => {
  const gateway = await gatewayTo((await webSocketService()).url);
  await rawClient(gateway.url, `GET / HTTP/1.1\r\nHost: a\r\n\r\n${RAW_HANDSHAKE}`).closed;
  expect(String(await echo(await open(gateway.url), 'ping'))).toBe('ping');
});

test('a tunnel counts as one of the open streams of its service', async () => {
  const gateway = await gatewayTo((await webSocketService()).url, { limits: { streams: 1 } });
  const client = await open(gateway.url);
  await expect(open(gateway.url)).rejects.toThrow('503');
  client.close();
  await vi.waitFor(() => open(gateway.url));
});

test('a connection that offered h2c goes on serving requests', async () => {
  const gateway = await gatewayTo((await echoService()).url);
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 3\r\n\r\n';
  const client = rawClient(gateway.url, `${head}one`);
  await vi.waitFor(() => expect(client.received).toMatch(/one$/));
  client.socket.write(`${head}two`);
  await vi.waitFor(() => expect(client.received).toMatch(/two$/));
});

test('a client that leaves during its handshake leaves no socket to the service', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  const client = rawClient(gateway.url, RAW_HANDSHAKE);
  await vi.waitFor(() => expect(service.seen).toHaveLength(1));
  client.socket.resetAndDestroy();
  service.seen[0].request.socket.write(SWITCHING);

  await vi.waitFor(() => expect(service.seen[0].request.socket.destroyed).toBe(true));
  expect(gateway.circuit.state).toBe('closed');
});
