// The packed `recloser-core`, installed in an empty folder.
import { execFile } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const project = mkdtempSync(join(tmpdir(), 'recloser-core-'));
const installed = join(project, 'node_modules/recloser-core');
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const subpaths = Object.keys(manifestIn('.').exports).filter((subpath) => subpath !== './admin');
const modules = subpaths.filter((subpath) => !subpath.endsWith('.json'));

const run = (program, args, cwd = project) => promisify(execFile)(program, args, { cwd });
const node = (...args) => run(process.execPath, args);
const storeAndReplay = () => node('--eval', "require('./backlog.cjs')('a.db').then((r) => console.log('%j', r))");

beforeAll(async () => {
  for (const file of readdirSync('test/package/project')) {
    const program = readFileSync(join('test/package/project', file), 'utf8');
    writeFileSync(join(project, file), program.replaceAll("'recloser", "'recloser-core"));
  }
  writeFileSync(join(project, 'package.json'), '{}');
  const tarball = (await run(process.execPath, ['tools/pack-core.js', project], '.')).stdout.trim();
  await run('npm', ['install', '--offline', '--no-audit', `./${tarball}`]);
});

afterAll(() => rmSync(project, { recursive: true, force: true }));

test('it installs as one package, with no script, command or gateway', () => {
  expect(readdirSync(dirname(installed)).filter((name) => name !== '.package-lock.json')).toEqual(['recloser-core']);
  expect(manifestIn(installed)).not.toHaveProperty('scripts');
  expect(readdirSync(installed, { recursive: true }).filter((path) => /\b(cli|gateway|admin)\b/.test(path))).toEqual(
    [],
  );
});

test('it takes less than 1.5 MB on a disk with blocks of 4 KiB', () => {
  const sizes = readdirSync(installed, { recursive: true }).map((path) => statSync(join(installed, path)).size);
  expect(sizes.reduce((sum, size) => sum + Math.ceil(size / 4096) * 4096, 0)).toBeLessThan(1_500_000);
});

test("its declarations leave out a circuit's internals", () => {
  const declarations = readdirSync(installed, { recursive: true }).filter((path) => path.endsWith('.d.ts'));
  const text = declarations.map((path) => readFileSync(join(installed, path), 'utf8')).join('');
  expect(text).toMatch(/class Circuit\b/);
  expect(text).not.toMatch(/class (Core|Attempt|Pacer)\b/);
});

test.each([
  ['SQLite', storeAndReplay, 'npm install better-sqlite3'],
  ['Prometheus', () => node('--eval', "require('recloser-core/prometheus')"), "Cannot find package 'prom-client'"],
  ['OpenTelemetry', () => node('--eval', "require('recloser-core/otel')"), "Cannot find package '@opentelemetry/api'"],
])('without its driver, %s names the package to install', async (_, use, advice) => {
  await expect(use()).rejects.toMatchObject({ stderr: expect.stringContaining(advice) });
});

test.each([
  ['node16', 'user.cts'],
  ['nodenext', 'user.mts'],
  ['preserve', 'user.ts'],
])('the types compile as %s for %s', async (module, file) => {
  const program = `
    import { type Circuit, createCircuit } from 'recloser-core';
    export { sqliteStore } from 'recloser-core/sqlite';
    export { redisStore } from 'recloser-core/redis';
    export { manualClock } from 'recloser-core/testing';
    export const orders: Circuit = createCircuit({ name: 'orders' });
    // @ts-expect-error
    export const answer: Promise<string> = orders.run(() => 42);`;
  const compilerOptions = { module, lib: ['es2022', 'dom'], types: [], strict: true, noEmit: true };
  writeFileSync(join(project, file), program);
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: [file] }));
  expect(await run(resolve('node_modules/.bin/tsc'), [])).toEqual({ stdout: '', stderr: '' });
});

describe('with the drivers', () => {
  beforeAll(() => {
    mkdirSync(join(project, 'node_modules/@opentelemetry'));
    for (const name of ['better-sqlite3', 'prom-client', '@opentelemetry/api']) {
      symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name));
    }
  });

  test('each subpath exports the same names as in recloser', async () => {
    const namesIn = async (name, folder) => {
      const specifiers = JSON.stringify(modules.map((subpath) => subpath.replace('.', name)));
      const program = `JSON.stringify(${specifiers}.map((specifier) => Object.keys(require(specifier))))`;
      return JSON.parse((await run(process.execPath, ['--print', program], folder)).stdout);
    };
    expect(await namesIn('recloser-core', project)).toEqual(await namesIn('recloser', '.'));
  });

  test('require and import give the same classes', async () => {
    const stdout = modules.map((subpath) => `${subpath.replace('.', 'recloser-core')}\n`).join('');
    expect(await node('same-classes.cjs')).toEqual({ stdout, stderr: '' });
  });

  test('a backlog on SQLite stores and replays', async () => {
    expect(JSON.parse((await storeAndReplay()).stdout)).toEqual({ status: 'queued', delivered: [{ order: 42 }] });
  });

  test('a CommonJS project passes its tests under Jest, with no configuration', async () => {
    const { stdout } = await node(resolve('node_modules/jest/bin/jest.js'), '--json', '--no-watchman');
    expect(JSON.parse(stdout)).toMatchObject({ success: true, numPassedTestSuites: 1, numPendingTests: 0 });
  }, 180_000);
});
