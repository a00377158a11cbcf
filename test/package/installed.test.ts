// The packed package, installed in an empty folder. TEST_NODES names more Node programs to try, as PATH does folders.
import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runNode } from '../support/command.js';
import { httpService } from '../support/servers.js';

const folder = mkdtempSync(join(tmpdir(), 'recloser-package-'));
const project = join(folder, 'project');
const installed = join(project, 'node_modules/recloser');
const driver = join(project, 'node_modules/better-sqlite3');
const nodes = [process.execPath, ...(process.env.TEST_NODES?.split(delimiter) ?? [])];
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const SUBPATHS = Object.keys(exports).flatMap((subpath) => (subpath.endsWith('.json') ? [] : subpath.slice(1)));

const run = (program, args, cwd = project) => promisify(execFile)(program, args, { cwd });
const node = (...args) => run(process.execPath, args);
const storeAndReplay = () => node('--eval', "require('./backlog.cjs')('a.db').then((r) => console.log('%j', r))");

function serveIn(project, ...flags) {
  const command = join(project, 'node_modules/recloser/dist/cli/main.js');
  const { child, ended } = runNode([command, 'serve', '--listen', '127.0.0.1:0', ...flags], { cwd: project });
  const logged = {};
  createInterface(child.stdout).on('line', (line) => Object.assign(logged, JSON.parse(line)));
  // It writes to the project's folder as it stops, so that must come before the folder is removed.
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  return { logged, ended };
}

const serve = (...flags) => serveIn(project, ...flags);
const isNode20 = process.versions.node.startsWith('20.');
let tarball: string;

beforeAll(async () => {
  // Packing builds, so it works on a copy: the other tests are using dist/.
  const source = join(folder, 'source');
  const isSource = (path) => !/^(node_modules|dist|\.git|\.recloser)$/.test(path);
  cpSync('.', source, { recursive: true, filter: isSource });
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'));
  tarball = join(folder, (await run('npm', ['pack', '--silent', '--pack-destination', folder], source)).stdout.trim());

  cpSync('test/package/project', project, { recursive: true });
  writeFileSync(join(project, 'package.json'), '{}');
  // Without scripts, since better-sqlite3 can take minutes to compile.
  const packages = [tarball, '@opentelemetry/api@1'];
  await run('npm', ['install', '--prefer-offline', '--ignore-scripts', '--no-audit', ...packages]);
}, 600_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('the installed package gives the command', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect((await run('npx', ['--no-install', 'recloser', '--version'])).stdout).toBe(`${version}\n`);
});

test.each(nodes)('require and import give the same classes, and no warning, under %s', async (program) => {
  const stdout = SUBPATHS.map((subpath) => `recloser${subpath}\n`).join('');
  expect(await run(program, ['same-classes.cjs'])).toEqual({ stdout, stderr: '' });
});

test('every link in the shipped docs leads to a shipped file', () => {
  const pages = ['README.md', ...readdirSync(join(installed, 'docs')).map((name) => `docs/${name}`)];
  const targets = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      [...readFileSync(join(installed, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, path]) =>
        join(dirname(page), path),
      ),
    );
  expect(targets).toContain('docs/options.md');
  expect(targets.filter((path) => !existsSync(join(installed, path)))).toEqual([]);
});

test.each([
  { module: 'node16', file: 'user.cts', lib: ['es2022'], types: ['node'] },
  { module: 'nodenext', file: 'user.cts', lib: ['es2022', 'dom'], types: [] },
  { module: 'nodenext', file: 'user.mts', lib: ['es2022'], types: ['node'] },
  { module: 'preserve', file: 'user.ts', lib: ['es2022', 'dom'], types: [] },
])("the types compile for $file as $module, with $lib and no driver's types", async ({ file, ...options }) => {
  const program = `
    import { type Circuit, createCircuit } from 'recloser';
    import * as recloser from 'recloser';
    export { sqliteStore } from 'recloser/sqlite';
    export { manualClock } from 'recloser/testing';
    export const orders: Circuit = createCircuit({ name: 'orders' });
    export const answer: Promise<number> = orders.run(() => 42);
    // @ts-expect-error: the class is exported only as a type.
    export const isCircuit = orders instanceof recloser.Circuit;`;
  const typeRoots = [resolve('node_modules/@types')].filter(() => options.types.length > 0);
  const compilerOptions = { ...options, typeRoots, strict: true, skipLibCheck: false, noEmit: true };
  writeFileSync(join(project, file), program);
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: [file] }));
  const { stdout } = await run(resolve('node_modules/.bin/tsc'), ['--listFiles']).catch((error) => error);
  expect(stdout).toContain('/recloser/dist/');
  expect(stdout).not.toMatch(/error TS|\/(pg|ioredis|better-sqlite3)\//);
});

describe('with no install script', () => {
  /** The status of a write to a service that is down, or else the error with which the gateway ends. */
  async function tryBacklog(project) {
    const service = await httpService((_, response) => response.writeHead(503).end());
    const { logged, ended } = serveIn(project, '--upstream', service.url, '--backlog');
    let error: string | undefined;
    ended.then(({ stderr }) => (error = stderr));
    await expect.poll(() => logged.url ?? error).toBeDefined();
    return error ?? (await fetch(logged.url, { method: 'POST' })).status;
  }

  test('after npm, a backlog works at once, or on Node 20 says how to build its driver', async () => {
    expect(await tryBacklog(project)).toEqual(isNode20 ? expect.stringContaining('npm rebuild better-sqlite3') : 202);
  });

  test('after pnpm, a backlog works at once, or on Node 20 refuses the driver that would crash it', async () => {
    const other = mkdtempSync(join(folder, 'pnpm-'));
    writeFileSync(join(other, 'package.json'), '{}');
    // pnpm leaves out an optional package that is for another Node, unless it is asked for by name.
    const packages = isNode20 ? [tarball, 'better-sqlite3@13'] : [tarball];
    await run(
      process.execPath,
      [resolve('node_modules/pnpm/bin/pnpm.cjs'), 'add', '--prefer-offline', ...packages],
      other,
    );
    const refusal = expect.stringMatching(/would crash Node 20.*npm install better-sqlite3@12/);
    expect(await tryBacklog(other)).toEqual(isNode20 ? refusal : 202);
  }, 300_000);
});

describe('without better-sqlite3', () => {
  beforeAll(() => rmSync(driver, { recursive: true, force: true }));

  test('a circuit works, and a backlog on SQLite says how to get it', async () => {
    const program = `
      import { createCircuit } from 'recloser';
      const circuit = createCircuit({ name: 'orders', cooldown: 60_000, trip: { consecutive: 1 } });
      console.log(await circuit.run(() => Promise.reject(new Error()), { fallback: () => 'fallback' }), circuit.state);`;
    expect((await node('--input-type=module', '--eval', program)).stdout).toBe('fallback open\n');
    await expect(storeAndReplay()).rejects.toMatchObject({ stderr: expect.stringContaining('npm install better-sq') });
  });

  test('the gateway works, and with a backlog says how to get it', async () => {
    const service = await httpService((_, response) => response.end('tea'));
    const { logged } = serve('--upstream', service.url);
    await expect.poll(() => logged.url).toBeDefined();
    expect(await (await fetch(logged.url)).text()).toBe('tea');

    const { code, stderr } = await serve('--upstream', service.url, '--backlog').ended;
    expect(stderr).toMatch(/^error: .*npm install better-sqlite3.*\n/);
    expect(code).toBe(1);
  });
});

describe('with better-sqlite3 built', () => {
  beforeAll(() => {
    rmSync(driver, { recursive: true, force: true });
    symlinkSync(resolve('node_modules/better-sqlite3'), driver);
  });

  test('a backlog stores and replays', async () => {
    expect(JSON.parse((await storeAndReplay()).stdout)).toEqual({ status: 'queued', delivered: [{ order: 42 }] });
  });

  test('a CommonJS project passes its tests under Jest, with no configuration', async () => {
    const { stdout } = await node(resolve('node_modules/jest/bin/jest.js'), '--json', '--no-watchman');
    expect(JSON.parse(stdout)).toMatchObject({ success: true, numPassedTestSuites: 1, numPendingTests: 0 });
  }, 180_000);

  test('the gateway stores a write in an outage, replays it, and serves its dashboard', async () => {
    let status = 503;
    const service = await httpService((_, response) => response.writeHead(status).end());
    const { logged } = serve('--upstream', service.url, '--backlog', '--admin', '127.0.0.1:0');
    await expect.poll(() => logged.url).toBeDefined();

    const headers = { 'idempotency-key': '"42"' };
    expect((await fetch(logged.url, { method: 'POST', headers, body: 'paid' })).status).toBe(202);
    status = 204;
    await expect.poll(() => service.seen.at(-1).response.statusCode).toBe(204);

    expect(await (await fetch(logged.admin)).text()).toContain('Includes uPlot');
  });
});
