// The tests and the benchmarks import single modules from dist/, beside the package's subpaths.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runNode } from '../support/command.js';

test('every module is built to its own path, and has the same classes and functions as the subpaths', async () => {
  const files = readdirSync('src', { recursive: true })
    .filter((path) => path.endsWith('.ts') && !/^admin.page|^cli.main|worker\.ts$/.test(path))
    .map((path) => `./dist/${path.replace(/(\.d)?\.ts$/, '.js')}`)
    .filter((file) => !/(index|testing)\.js$/.test(file));
  const program = `
    const internal = new Set(${JSON.stringify(files)}.flatMap((file) => Object.values(require(file))));
    const exported = Object.entries({ ...require('recloser'), ...require('recloser/testing') });
    console.log('%j', exported.filter(([, value]) => !internal.has(value)).map(([name]) => name));`;
  expect(await runNode(['--eval', program]).ended).toMatchObject({ code: 0, stdout: '[]\n' });
});
