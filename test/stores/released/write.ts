// Writes the fixtures beside this file with a build of a release, for `upgrade.test.ts`:
//
//   tsx test/stores/released/write.ts FOLDER_OF_THAT_BUILD VERSION
//
// Each store gets a program's entries, a gateway's requests and a hold. Its processes are killed, not closed, so one
// entry is still claimed.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { beside, getProgram } from '../../../tools/programs.js';
import { POSTGRES, startPostgres } from '../../../tools/store-servers.js';

const [release, version] = process.argv.slice(2);

const PROGRAM = `
  import pg from 'pg';
  import { createBacklog, createCircuit } from 'recloser';
  import { postgresStore } from 'recloser/postgres';
  import { sqliteStore } from 'recloser/sqlite';

  const url = process.argv[1];
  const store = url.startsWith('sqlite:') ? sqliteStore(url.slice(7)) : postgresStore(new pg.Pool({ connectionString: url }));
  const held = createCircuit({ name: 'payments', store });
  await held.ready();
  held.hold('open', { reason: 'planned work' });
  await held.flush();

  const circuit = createCircuit({ name: 'orders', timeout: false });
  const deliver = (payload) => {
    if (payload === 'hangs') return new Promise(() => {});
    if (payload === 'reset') throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    return new Response('', { status: payload.status });
  };
  const events = createBacklog({ name: 'events', circuit, store, deliver });
  const until = async (isDone) => { while (!(await isDone())) await new Promise((resolve) => setTimeout(resolve, 10)); };

  circuit.hold('open');
  await events.send({ status: 422 }, { id: 'dead', key: 'held' });
  await events.send('behind the dead one', { id: 'behind', key: 'held' });
  circuit.release();
  await until(async () => (await events.stats()).dead === 1);
  events.send('hangs', { id: 'claimed', key: 'order-1' });
  await events.send({ status: 401 }, { id: 'denied' });
  await events.send('reset', { id: 'failed' });
  circuit.hold('open');
  await events.send({ n: 2, text: 'é\\0🧾' }, { id: 'second', key: 'order-1' });
  await events.send({ n: 3 }, { id: 'third', key: 'order-1' });
  await events.send(Uint8Array.of(0, 255), { id: 'bytes' });
  process.kill(process.pid, 'SIGKILL');`;

async function fill(url: string): Promise<void> {
  const run = (...args: string[]) =>
    spawn(process.execPath, args, { cwd: release, stdio: ['ignore', 'ignore', 'inherit'] });
  await once(run('--input-type=module', '--eval', PROGRAM, url), 'exit');

  const flags = ['--upstream', 'http://127.0.0.1:18498', '--listen', '127.0.0.1:18499', '--name', 'requests'];
  const gateway = run('dist/cli/main.js', 'serve', ...flags, '--backlog', '--backlog-store', url);
  for (const body of ['first', 'second']) {
    const put = () => fetch('http://127.0.0.1:18499/orders/1?v=1', { method: 'PUT', body }).catch(() => undefined);
    while ((await put())?.status !== 202) await sleep(100);
  }
  gateway.kill('SIGKILL');
  await once(gateway, 'exit');
}

const save = (name: string, content: Buffer | string) =>
  writeFileSync(join(import.meta.dirname, version, name), gzipSync(content));

const folder = mkdtempSync(join(tmpdir(), 'recloser-'));
const file = join(folder, 'backlog.db');
await fill(`sqlite:${file}`);
// Closing the last connection moves the WAL into the file.
new Sqlite(file).exec('SELECT 1 FROM sqlite_schema').close();
save('sqlite.db.gz', readFileSync(file));
rmSync(folder, { recursive: true });

const server = await startPostgres();
await fill(server.url);
const options = ['--schema=recloser', '--no-owner', '--inserts', server.url];
const dump = execFileSync(beside(getProgram(POSTGRES), 'pg_dump'), options, { encoding: 'utf8' });
save('postgres.sql.gz', dump.replace(/^\\(un)?restrict .*$/gm, ''));
await server.stop();
