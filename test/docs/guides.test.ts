// Follows each job's guide with the page's own programs and configs. docs.test.ts checks their types.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Webhooks as GitHub } from '@octokit/webhooks';
import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runNode, serveConfig } from '../support/command.js';
import { httpService } from '../support/servers.js';
import { ownPostgres } from '../support/stores.js';
import { examplesIn, exampleWith, PUBLIC_ONLY } from './pages.js';

const SLOW = { timeout: 30_000 };

/** A service that answers with its `status`, and lists the requests that it has `taken`. */
async function startService(status) {
  const service = await httpService(async (request, response) => {
    const body = await text(request);
    if (service.status === 200) service.taken.push({ url: request.url, headers: request.headers, body });
    response.writeHead(service.status).end('["tea"]');
  });
  return Object.assign(service, { status, taken: [] });
}

/** Saves examples, pointed at the service and at free ports. The folder is in the package, so that they can import it. */
function save(files, service) {
  mkdirSync('.recloser', { recursive: true });
  const folder = mkdtempSync(resolve('.recloser/guide-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const { name, code } of files) {
    const local = code.replace(/http:\/\/127.0.0.1:4000|https:\/\/api.crm.example/g, service.url);
    writeFileSync(join(folder, name), local.replace(/[\d.]+:(8080|9090)/g, '127.0.0.1:0'));
  }
  return folder;
}

const filesOf = (page) => examplesIn(page, 'ts').filter(({ name }) => name);

const tsx = (cwd, file, env) => runNode(['--import', 'tsx', file], { cwd, env: { ...process.env, ...env } });

function serveExample(page, mark, service) {
  const code = exampleWith(page, 'yaml', mark);
  return serveConfig(join(save([{ name: 'recloser.yaml', code }], service), 'recloser.yaml'));
}

test.each([
  ['Next.js', 'GET()', async (recipe) => (await recipe.GET()).json()],
  ['Workers', 'export default', async (recipe) => (await recipe.default.fetch()).json()],
])('the recipe for %s gives the answer, and the fallback in an outage', async (_, mark, call) => {
  const service = await startService(200);
  const folder = save([{ name: 'recipe.ts', code: exampleWith('docs/calls.md', 'ts', mark) }], service);
  const recipe = await import(join(folder, 'recipe.ts'));

  expect(await call(recipe)).toEqual(['tea']);
  service.status = 503;
  expect(await call(recipe)).toEqual([]);
});

test("the outbox's events outlast an outage, whether pg, Drizzle or SQL stored them", async () => {
  const [service, { url }] = await Promise.all([startService(503), ownPostgres()]);
  const folder = save(filesOf('docs/outbox.md'), service);
  const run = (file) => tsx(folder, file, { DATABASE_URL: url });
  const cleanExit = { code: 0, stdout: '', stderr: '' };

  expect(await run('order.mts').ended).toEqual(cleanExit);
  expect(await run('drizzle.mts').ended).toEqual(cleanExit);
  const pool = new pg.Pool({ connectionString: url });
  await pool.query(exampleWith('docs/outbox.md', 'sql', 'recloser_enqueue'));
  const { rows } = await pool.query('SELECT id FROM orders').finally(() => pool.end());

  const worker = run('worker.mts');
  await expect.poll(() => service.seen.length, SLOW).toBeGreaterThan(0);
  service.status = 200;
  await expect.poll(() => service.taken, SLOW).toHaveLength(3);
  worker.child.kill('SIGTERM');

  expect(await worker.ended).toEqual(cleanExit);
  const placed = [...rows, { id: '42' }].map(({ id }) => ({ type: 'placed', order: id }));
  expect(service.taken.map(({ body }) => JSON.parse(body))).toEqual(expect.arrayContaining(placed));
}, 120_000);

test('a webhook is kept from a private address unless that is allowed, and then arrives signed', async () => {
  const service = await startService(200);
  const [program] = filesOf('docs/sending-webhooks.md');
  const folder = save([program, PUBLIC_ONLY], service);

  const guarded = tsx(folder, program.name);
  let output = '';
  guarded.child.stdout.on('data', (chunk) => (output += chunk));
  await expect.poll(() => output, SLOW).toContain('leads to a private address');
  guarded.child.kill('SIGTERM');
  expect(await guarded.ended).toMatchObject({ code: 0, stderr: '' });
  expect(service.seen).toEqual([]);

  const allowed = tsx(folder, program.name, { ALLOW_PRIVATE: '1' });
  await expect.poll(() => service.taken, SLOW).toHaveLength(2);
  allowed.child.kill();
  await allowed.ended;
  const verifier = new Webhook(/whsec_\w+/.exec(program.code)[0]);
  for (const { body, headers } of service.taken) expect(verifier.verify(body, headers).type).toBe('order.paid');
}, 120_000);

test("the batch loses no call to a quota's 429s", async () => {
  let requests = 0;
  const service = await httpService((_, response) => response.writeHead(++requests % 50 ? 200 : 429).end('{}'));
  const folder = save([{ name: 'batch.mjs', code: exampleWith('docs/rate-limits.md', 'ts', 'fetchCrm') }], service);

  const { stdout } = await promisify(execFile)(process.execPath, ['batch.mjs'], { cwd: folder });

  expect([stdout, requests]).toEqual(['200 of 200 done\n', 204]);
}, 120_000);

test('the sidecar keeps a write to its backlog route through an outage, and no other', async () => {
  const service = await startService(503);
  const { url } = await serveExample('docs/sidecar.md', 'crm', service);

  expect((await fetch(`${url}/v1/contacts`, { method: 'POST', body: 'ann' })).status).toBe(503);
  const stored = await fetch(`${url}/v1/events`, { method: 'POST', body: 'signup' });
  service.status = 200;

  const outcome = async () => (await (await fetch(url + stored.headers.get('location'))).json()).state;
  await expect.poll(outcome, SLOW).toBe('delivered');
  expect(service.taken).toMatchObject([{ url: '/v1/events', body: 'signup' }]);
});

test("the write buffer gives its sender the service's usual status, and keeps the order", async () => {
  const service = await startService(503);
  const { url } = await serveExample('docs/sidecar.md', 'order: all', service);

  const writes = ['a', 'b', 'c'];
  for (const body of writes) expect((await fetch(`${url}/api/v1/write`, { method: 'POST', body })).status).toBe(204);
  service.status = 200;

  await expect.poll(() => service.taken.map(({ body }) => body), SLOW).toEqual(writes);
});

test('signed webhooks are acknowledged in an outage, and each then reaches the application once', async () => {
  vi.stubEnv('STRIPE_SECRET', 'whsec_example').stubEnv('GITHUB_SECRET', 'example');
  onTestFinished(() => vi.unstubAllEnvs());
  const service = await startService(503);
  const { url } = await serveExample('docs/receiving-webhooks.md', 'verify', service);
  const body = '{"type":"paid"}';
  const post = async (path, headers) => (await fetch(url + path, { method: 'POST', headers, body })).status;
  const byStripe = (secret) => ({
    'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload: body, secret }),
  });
  const byGithub = {
    'x-hub-signature-256': await new GitHub({ secret: 'example' }).sign(body),
    'x-github-delivery': '1',
  };

  expect(await post('/hooks/stripe', byStripe('whsec_forged'))).toBe(401);
  expect(await post('/hooks/stripe', byStripe('whsec_example'))).toBe(202);
  expect([await post('/hooks/github', byGithub), await post('/hooks/github', byGithub)]).toEqual([202, 202]);
  service.status = 200;

  await expect.poll(() => service.taken.map(({ url }) => url).sort(), SLOW).toEqual(['/hooks/github', '/hooks/stripe']);
});
