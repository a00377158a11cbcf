import { expect, test } from 'vitest';
import { adminOver, brokenFleetStore, circuitNamed, heldBacklog } from '../support/admin.js';
import { seededClock } from '../support/clock.js';
import { RECLOSER, runNode } from '../support/command.js';
import { httpService } from '../support/servers.js';

function shellAt(url, env = {}) {
  return (...args) => runNode([RECLOSER, ...args], { env: { RECLOSER_ADMIN_URL: url, ...env } }).ended;
}

const failure = (code, pattern) => ({ code, stderr: expect.stringMatching(new RegExp(`^error: .*${pattern}.*\n$`)) });

test('the only circuit is held, seen and released without its name', async () => {
  const circuit = circuitNamed('orders');
  const recloser = shellAt((await adminOver([circuit])).url);

  expect(await recloser('hold', 'open', '--for', '30m', '--reason', 'a migration')).toMatchObject({ code: 0 });
  expect((await recloser('status')).stdout).toMatch(/^orders +held open for (30m|29m).* a migration$/m);
  expect((await recloser('reset')).stdout).toContain('leaves a hold in force');
  expect(JSON.parse((await recloser('release', '--json')).stdout)).toMatchObject({ state: 'closed', flushed: true });
  expect(circuit.state).toBe('closed');
});

test('status tells why an outage began, also once the circuit is half-open', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 2 }, cooldown: 1_000 });
  const recloser = shellAt((await adminOver([circuit])).url);
  for (let i = 0; i < 2; i++) await circuit.run(() => new Response(null, { status: 503 }));
  clock.advance(1_000);

  expect((await recloser('status')).stdout).toMatch(
    /opened .* ago \(2 failures in a row\); the last failure was HTTP 503/,
  );
  expect((await recloser('release')).stdout).toContain('no hold to release');
});

test('status tells why an outage began after more probes than it keeps, and a hold is no outage', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 2 }, cooldown: 1_000 });
  const { url, call } = await adminOver([circuit]);
  for (let i = 0; i < 40; i++) {
    clock.advance(1_000);
    await circuit.run(() => new Response(null, { status: 503 }));
  }

  expect((await shellAt(url)('status')).stdout).toMatch(/opened .* ago \(2 failures in a row\)/);
  circuit.reset();
  circuit.hold('open');
  expect((await call('GET', '/api/circuits')).json.circuits[0].opening).toBeUndefined();
});

test("a service's URL given for a circuit's name is quoted without its password", async () => {
  const recloser = shellAt((await adminOver([circuitNamed('http://orders.test')])).url);

  expect(await recloser('status', 'http://ann:secret@orders.test')).toMatchObject(
    failure(1, 'no circuit "http://…@orders.test"; name one of: http://orders.test'),
  );
});

test('with several circuits, a command that names none changes none', async () => {
  const circuits = [circuitNamed('orders'), circuitNamed('stock')];
  const recloser = shellAt((await adminOver(circuits)).url);
  expect(await recloser('hold', 'open')).toMatchObject(failure(1, 'name one of: orders, stock'));
  await recloser('hold', 'stock', 'open');
  expect(circuits.map(({ state }) => state)).toEqual(['closed', 'open']);
});

test('a hold that the store has not confirmed exits with 3', async () => {
  const { url } = await adminOver([circuitNamed('orders', { store: brokenFleetStore() })]);
  expect(await shellAt(url)('hold', 'open')).toMatchObject(failure(3, 'has not confirmed'));
});

test('the token comes from the environment', async () => {
  const { url } = await adminOver([circuitNamed('orders')], { token: 'sesame' });
  expect(await shellAt(url)('status')).toMatchObject(failure(1, 'RECLOSER_ADMIN_TOKEN'));
  expect(await shellAt(url, { RECLOSER_ADMIN_TOKEN: 'sesame' })('status')).toMatchObject({ code: 0 });
});

test('an address that is no admin port exits with 2', async () => {
  const service = await httpService((_, response) => response.end('{}'));
  expect(await shellAt(service.url)('status')).toMatchObject(failure(2, 'is not an admin port'));
  const silent = await httpService((request) => request.socket.destroy());
  expect(await shellAt(service.url)('status', '--admin', silent.host)).toMatchObject(
    failure(2, 'cannot reach.*without a usable answer'),
  );
});

test('all the dead entries are dropped only by their flag', async () => {
  const backlog = heldBacklog();
  for (const id of ['a', 'b', 'c']) await backlog.queue(id);
  await backlog.killAll();
  const recloser = shellAt((await adminOver([backlog.circuit], { backlogs: [backlog] })).url);

  expect(await recloser('backlog', 'drop')).toMatchObject(failure(1, '--all-dead'));
  expect(await recloser('backlog', 'drop', 'events')).toMatchObject(failure(1, 'has no entry "events"'));
  expect(await recloser('backlog', 'drop', 'a', '--all-dead')).toMatchObject(failure(1, 'no backlog "a"'));
  expect((await recloser('backlog', 'retry', 'a')).stdout).toBe('Requeued 1 entry of events.\n');
  expect((await recloser('backlog', 'drop', '--all-dead')).stdout).toBe('Dropped 2 entries of events.\n');
  expect(await backlog.entries.stats()).toMatchObject({ pending: 1, dead: 0 });
});

test('control characters in an entry are spelt out', async () => {
  const backlog = heldBacklog();
  const agent = 'a\u001b[2J\u009b\u202e\nb';
  await backlog.queue('a', { headers: ['User-Agent', agent] });
  const recloser = shellAt((await adminOver([backlog.circuit], { backlogs: [backlog] })).url);

  const spelt = String.raw`a\u001b[2J\u009b\u202e`;
  expect((await recloser('backlog', 'show', 'a')).stdout).toContain(`User-Agent: ${spelt}\\u000ab\n`);
  const { stdout } = await recloser('backlog', 'show', 'events', 'a', '--json');
  expect(stdout).toContain(spelt);
  expect(JSON.parse(stdout).request.headers).toEqual([['User-Agent', agent]]);
});

test.each(['127.0.0.1', 'localhost', '0.0.0.0', '[::ffff:127.0.0.1]'])(
  'a call to %s goes past the proxy that Node is told to use',
  async (host) => {
    const proxy = await httpService((_request, response) => response.writeHead(502).end());
    proxy.server.on('connect', (_request, socket) => socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n'));
    const admin = await httpService((_request, response) => response.end('{"circuits":[]}'));
    const recloser = shellAt(`http://${host}:${admin.port}`, { NODE_USE_ENV_PROXY: '1', HTTP_PROXY: proxy.url });

    await recloser('status');

    expect(admin.seen[0]?.request.url).toBe('/api/circuits');
  },
);
