// The gateway's PostgreSQL URLs, against one real server with TLS and one without.
import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from 'pg';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { poolFor } from '../../dist/gateway/stores/postgres/client.js';
import { postgresSettings } from '../../dist/gateway/stores/postgres/settings.js';
import { parseBacklogStoreUrl, parseStoreUrl } from '../../dist/gateway/stores/url.js';
import { startPostgres } from '../../tools/store-servers.js';
import { RECLOSER, runNode } from '../support/command.js';
import { commit, letter, sql, storedIds } from '../support/postgres.js';

const RULES = `
  local all all trust
  hostssl all tls_only all trust
  hostnossl all plain_only all trust
  hostssl all certified all cert
  host all scram all scram-sha-256
  host all cleartext all password
  host all postgres all trust`;

const folder = mkdtempSync(join(tmpdir(), 'recloser-'));
const file = (name) => join(folder, name);
const servers = {};
const portOf = (name) => new URL(servers[name].url).port;

beforeAll(async () => {
  const signed = '-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost';
  for (const [name, more] of Object.entries({ ca: '', other: '', server: signed, certified: signed })) {
    const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`;
    execFileSync('openssl', command.trim().split(' '), { cwd: folder, stdio: 'pipe' });
  }
  writeFileSync(file('hba.conf'), RULES);
  chmodSync(folder, 0o777);
  servers.plain = await startPostgres({ unix_socket_directories: folder });
  // PostgreSQL wants to own its key, and may run as another user than the tests do.
  const { uid, gid } = statSync(file(`.s.PGSQL.${portOf('plain')}`));
  chownSync(file('server.key'), uid, gid);
  servers.tls = await startPostgres({
    ssl: 'on',
    ssl_cert_file: file('server.pem'),
    ssl_key_file: file('server.key'),
    ssl_ca_file: file('ca.pem'),
    hba_file: file('hba.conf'),
    unix_socket_directories: folder,
  });
  const roles = ['tls_only', 'plain_only', 'certified', 'scram', 'cleartext'];
  await sql(
    roles.map((role) => `CREATE ROLE ${role} SUPERUSER LOGIN PASSWORD 'secret+/';`).join(''),
    [],
    servers.tls.url,
  );
}, 60_000);

afterAll(async () => {
  await Promise.all(Object.values(servers).map((server) => server.stop()));
  rmSync(folder, { recursive: true });
});

beforeEach(() => void vi.stubEnv('HOME', folder));
afterEach(() => void vi.unstubAllEnvs());

/** Fills in the ports of the two servers, and the folder with the certificates and sockets. */
const urlOf = (short) =>
  `postgres://${short}`
    .replaceAll('TLS', portOf('tls'))
    .replaceAll('PLAIN', portOf('plain'))
    .replaceAll('DIR', encodeURIComponent(folder));

/** What the server says of a connection to this URL. */
async function session(short, env = {}) {
  const pool = poolFor(postgresSettings(urlOf(short), { PGDATABASE: 'postgres', PGUSER: 'postgres', ...env }));
  const settings = ['port', 'application_name', 'work_mem'].map((name) => `current_setting('${name}') AS ${name}`);
  try {
    return (await pool.query(`SELECT ssl, ${settings} FROM pg_stat_ssl WHERE pid = pg_backend_pid()`)).rows[0];
  } finally {
    await pool.end();
  }
}

async function storeAt(short) {
  const store = await openBacklogStore(parseBacklogStoreUrl(urlOf(short), 'store'));
  onTestFinished(() => store.close());
  return store;
}

test.each([
  ['127.0.0.1:TLS', true],
  ['127.0.0.1:PLAIN', false],
  ['127.0.0.1:TLS?sslmode=disable', false],
  ['127.0.0.1:TLS?sslmode=allow', false],
  ['tls_only@127.0.0.1:TLS?sslmode=allow', true],
  ['plain_only@127.0.0.1:TLS', false],
  ['localhost:TLS?sslmode=prefer&sslrootcert=DIR/ca.pem', true],
  ['localhost:TLS?sslmode=require&sslrootcert=DIR/ca.pem', true],
  ['127.0.0.1:TLS?sslmode=prefer&uselibpqcompat=true', true],
  ['127.0.0.1:PLAIN?sslmode=prefer&uselibpqcompat=true', false],
  ['127.0.0.1:TLS?sslmode=require&uselibpqcompat=true', true],
  ['127.0.0.1:TLS?sslmode=no-verify', true],
  ['127.0.0.1:TLS?sslmode=verify-ca&sslrootcert=DIR/ca.pem', true],
  ['localhost:TLS?sslmode=verify-full&sslrootcert=DIR/ca.pem', true],
  ['localhost:TLS?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=DIR/ca.pem', true],
  ['certified@127.0.0.1:TLS?sslmode=no-verify&sslcert=DIR/certified.pem&sslkey=DIR/certified.key', true],
  ['scram:secret+%2F@127.0.0.1:TLS?sslmode=no-verify&channel_binding=require', true],
  ['scram@127.0.0.1:TLS?sslmode=disable&password=secret+/', false],
  ['DIR:TLS?sslmode=require', false],
  ['postgres@/postgres?host=DIR&port=PLAIN', false],
  ['?host=127.0.0.1&port=TLS&dbname=postgres', true],
  ['[::ffff:127.0.0.1]:TLS', true],
])('postgres://%s connects, and its use of TLS is %s', async (url, ssl) => {
  expect(await session(url)).toMatchObject({ ssl });
});

test.each([
  ['127.0.0.1:PLAIN?sslmode=require', /does not support SSL.*sslmode=disable/],
  ['127.0.0.1:PLAIN?sslmode=prefer', /does not support SSL.*sslmode=disable/],
  ['localhost:TLS?sslmode=require', /certificate.*sslrootcert.*sslmode=no-verify/],
  ['localhost:TLS?requiressl=1', /certificate.*sslrootcert.*sslmode=no-verify/],
  ['127.0.0.1:TLS?sslmode=require&sslrootcert=DIR/ca.pem', /altnames.*sslmode=verify-ca/],
  ['scram:wrong@127.0.0.1:TLS?sslmode=no-verify', /^password authentication failed for user "scram"$/],
  ['127.0.0.1:TLS?sslmode=require&sslrootcert=DIR/other.pem', /certificate/],
  ['127.0.0.1:TLS?sslmode=verify-ca&sslrootcert=DIR/other.pem', /certificate/],
  ['127.0.0.1:TLS?sslmode=verify-full&sslrootcert=DIR/ca.pem', /altnames/],
  ['127.0.0.1:TLS?sslrootcert=DIR/ca.pem', /altnames/],
  ['localhost:TLS?sslmode=verify-ca', /certificate/],
  ['localhost:TLS?sslmode=verify-full', /certificate/],
  ['localhost:TLS?sslrootcert=system', /certificate/],
  ['localhost:TLS?ssl=true', /certificate/],
  ['127.0.0.1:TLS?sslmode=prefer&sslrootcert=DIR/none.pem', /sslrootcert file .* cannot be read/],
  ['tls_only@127.0.0.1:TLS?sslmode=disable', /no pg_hba.conf entry/],
  ['certified@127.0.0.1:TLS?sslmode=no-verify', /client certificate/],
  ['scram:wrong@127.0.0.1:TLS', /^password authentication failed for user "scram"$/],
  ['127.0.0.1:TLS?channel_binding=require', /channel_binding/],
  ['cleartext:secret+%2F@127.0.0.1:TLS?channel_binding=require', /channel_binding/],
  ['scram:secret+%2F@127.0.0.1:TLS?sslmode=disable&channel_binding=require', /channel_binding/],
  ['127.0.0.1:TLS?target_session_attrs=read-write&options=-c%20default_transaction_read_only%3Don', /read-only/],
  ['nobody@127.0.0.1:PLAIN,127.0.0.1:TLS', /port \d+: role "nobody" does not exist; .*port \d+: no pg_hba.conf entry/],
])('postgres://%s fails with %s', async (url, reason) => {
  await expect(session(url)).rejects.toThrow(reason);
});

test.each([
  ['?sslmode=prefer', ''],
  ['?sslmode=require', ''],
  ['?sslmode=verify-ca', ''],
  ['?ssl=true', ''],
  ['', 'prefer'],
  ['', 'require'],
  ['', 'verify-ca'],
  ['?uselibpqcompat=true', 'require'],
])('with the query "%s" and PGSSLMODE=%s, an unknown authority is refused as pg refuses it', async (query, mode) => {
  const url = `postgres@localhost:TLS/postgres${query}`;
  vi.stubEnv('PGSSLMODE', mode);
  const client = new Client({ connectionString: urlOf(url) });
  const { code } = await client.connect().catch((error) => error);

  await expect((await storeAt(url)).backlogs()).rejects.toMatchObject({
    code,
    message: expect.stringMatching(/sslrootcert.*sslmode=no-verify/),
  });
});

test.each([
  [
    'serve',
    (url) => ['serve', '--listen', '0', '--upstream', 'http://127.0.0.1:4000', '--backlog', '--backlog-store', url],
  ],
  ['backlog move', (url) => ['backlog', 'move', '--from', url, '--to', `sqlite:${file('moved.db')}`]],
])('recloser %s ends at a refused certificate', async (_, args) => {
  const { ended } = runNode([RECLOSER, ...args(urlOf('postgres@localhost:TLS/postgres?sslmode=require'))]);

  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/sslrootcert.*sslmode=no-verify/) });
});

test("a parameter's value may hold an @", async () => {
  await sql('CREATE ROLE "ann@shop.iam" LOGIN', [], servers.plain.url);
  const store = await storeAt('127.0.0.1:PLAIN/postgres?user=ann@shop.iam&password=p@ss');

  // The role has signed in, and has no rights.
  await expect(store.backlogs()).rejects.toMatchObject({ code: '42501' });
  expect(parseStoreUrl('redis://cache?username=ann@shop&password=p@ss', 'store').location).toBe('redis://cache');
});

test("a certificate's file that is a pipe is refused, and not waited for", async () => {
  execFileSync('mkfifo', [file('pipe')]);

  await expect(session('localhost:TLS?sslrootcert=DIR/pipe')).rejects.toThrow(/sslrootcert file .* is a pipe/);
});

test("psql's require checks the authority once psql's default root certificate exists", async () => {
  mkdirSync(file('.postgresql'));
  onTestFinished(() => rmSync(file('.postgresql'), { recursive: true }));
  copyFileSync(file('other.pem'), file('.postgresql/root.crt'));

  await expect(session('127.0.0.1:TLS?sslmode=require&uselibpqcompat=true')).rejects.toThrow(/certificate/);
});

test('variables give what the URL leaves out', async () => {
  const env = { PGHOST: folder, PGPORT: portOf('plain'), PGAPPNAME: 'shop', PGOPTIONS: '-c work_mem=5MB' };

  expect(await session('/postgres', env)).toMatchObject({ application_name: 'shop', work_mem: '5MB' });
  expect(await session('?application_name=a+b&options=-c+work_mem%3D6MB', env)).toMatchObject({
    application_name: 'a+b',
    work_mem: '6MB',
  });
  await expect(session('127.0.0.1', { ...env, PGSSLMODE: 'require' })).rejects.toThrow(/does not support SSL/);
  await expect(session('127.0.0.1', { ...env, PGSERVICE: 'shop' })).rejects.toThrow(
    /PGSERVICE, but .* no service file/,
  );
});

describe('with several hosts', () => {
  const BOTH = 'postgres@127.0.0.1:PLAIN,127.0.0.1:TLS/postgres';

  test('one that does not answer is passed over', async () => {
    servers.plain.freeze();
    onTestFinished(() => servers.plain.thaw());

    expect(await session(`${BOTH}?connect_timeout=1`)).toMatchObject({ port: portOf('tls') });
  });

  test('a store and its LISTEN connection move to the next when the first comes back read-only', async () => {
    const store = await storeAt(`${BOTH}?target_session_attrs=read-write&application_name=moving`);
    const listening = (name) =>
      sql(
        `SELECT ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE application_name = 'moving' AND query ^@ 'LISTEN'`,
        [],
        servers[name].url,
      );
    onTestFinished(store.onEnqueue(() => {}));
    await commit(store, { add: [letter('first')] });
    await expect.poll(() => listening('plain')).toEqual([{ ssl: false }]);

    await sql('ALTER SYSTEM SET default_transaction_read_only = on', [], servers.plain.url);
    await servers.plain.restart();
    await commit(store, { add: [letter('second')] });

    expect(await storedIds(await storeAt('postgres@127.0.0.1:TLS/postgres'))).toEqual(['second']);
    await expect.poll(() => listening('tls'), { timeout: 5_000 }).toEqual([{ ssl: true }]);
  });
});

test.each([
  ['host=db password=secret', "is in psql's keyword=value form"],
  ['postgres://ann:secret@db?sslmod=require', 'has a parameter that psql does not know, sslmod;'],
  ['postgres://db?password=top&secret=1', 'has a parameter that psql does not know;'],
  ['postgres://db?sslmode', 'has a parameter with no =, sslmode'],
  ['postgres://db?sslmode=secret', 'has sslmode with a value that cannot be used; give one of disable,'],
  ['postgres://db?connect_timeout=5s', 'give a whole number'],
  ['postgres://db?target_session_attrs=standby', 'the gateway has to write'],
  ['postgres://db?gssencmode=require', 'the gateway has no GSSAPI'],
  ['postgres://db?sslmode=verify-ca&sslrootcert=system', 'needs sslmode=verify-full'],
  ['postgres://db?sslmode=allow&sslnegotiation=direct', 'needs sslmode=require'],
  ['postgres://a,b,c?port=1,2', 'has 2 ports for 3 hosts'],
  ['postgres://ann:secret', 'has a port that is no number'],
  ['postgres://ann:secret/1@db', 'has a # or an @ out of place'],
  ['postgres://ann:1?secret=1@db', 'has a # or an @ out of place'],
  ['postgres://[::1/shop', 'write an IPv6 address as'],
  ['postgres://db?user=ann%00', 'with a %00'],
])('%s is refused: %s', (url, reason) => {
  expect(() => parseStoreUrl(url, 'store')).toThrow(reason);
  expect(() => parseStoreUrl(url, 'store')).not.toThrow('secret');
});

test("a store's location has its hosts and database, and no credentials", () => {
  const locationOf = (url) => parseStoreUrl(url, 'store').location;

  expect(locationOf('postgres://ann:secret@a:1,[::1]:2/shop?sslpassword=secret')).toBe('postgres://a:1,[::1]:2/shop');
  expect(locationOf('postgres:///shop?host=db&port=1&password=secret')).toBe('postgres://db:1/shop');
});
