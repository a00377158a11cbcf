import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';

const folder = mkdtempSync(join(tmpdir(), 'recloser-package-'));
const project = join(folder, 'project');
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd })).stdout;

beforeAll(async () => {
  // Packing builds, so it works on a copy: the other tests are using dist/.
  const source = join(folder, 'source');
  const isSource = (path) => !/^(node_modules|dist|\.git|\.recloser|\.programs)$/.test(path);
  cpSync('.', source, { recursive: true, filter: isSource });
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'));
  const tarball = (await run(source, 'npm', 'pack', '--silent', '--pack-destination', folder)).trim();

  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  await run(project, 'npm', 'install', '--prefer-offline', join(folder, tarball));
}, 600_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('the installed package gives the library', async () => {
  const program = `
    import { createCircuit } from 'recloser';
    import { manualClock } from 'recloser/testing';
    const circuit = createCircuit({ name: 'orders', clock: manualClock(), trip: { consecutive: 1 } });
    console.log(await circuit.run(() => Promise.reject(new Error()), { fallback: () => 'fallback' }), circuit.state);`;
  expect(await run(project, process.execPath, '--input-type=module', '--eval', program)).toBe('fallback open\n');
});

test('the installed package gives the command', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await run(project, 'npx', '--no-install', 'recloser', '--version')).toBe(`${version}\n`);
});
