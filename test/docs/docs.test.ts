import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres, startRedis } from '../../tools/store-servers.js';
import { examplesIn, PUBLIC_ONLY, pages } from './pages.js';

const run = promisify(execFile);

const allExamples = pages.flatMap((page) =>
  examplesIn(page, 'ts').map((example, index) => ({
    ...example,
    title: `example ${index + 1} of ${page}`,
    file: `${page.replace(/\W/g, '-')}-${index + 1}`,
  })),
);
const examples = allExamples.filter(({ name }) => !name);
/** These make up programs that keep running, so they are only compiled here. guides.test.ts runs them. */
const programFiles = [...allExamples.filter(({ name }) => name), PUBLIC_ONLY];

const COMPILER_OPTIONS = {
  strict: true,
  target: 'es2023',
  module: 'nodenext',
  types: ['node'],
  rootDir: '.',
  // NestJS needs the first. Drizzle's own declarations do not compile without the second.
  experimentalDecorators: true,
  skipLibCheck: true,
};

// Inside the package, so that the examples can import it by name.
const folder = resolve('.recloser/docs');
const service = createServer((_, response) => response.end('[]'));
let compilerOutput: string;

beforeAll(async () => {
  await once(service.listen(0, '127.0.0.1'), 'listening');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  copyFileSync('test/docs/surroundings.ts', join(folder, 'surroundings.ts'));
  for (const { file, code } of examples) {
    const local = code.replaceAll('127.0.0.1:4000', `127.0.0.1:${service.address().port}`);
    writeFileSync(join(folder, `${file}.ts`), `import './surroundings.js';\n${local}`);
  }
  for (const { name, code } of programFiles) writeFileSync(join(folder, name), code);
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions: COMPILER_OPTIONS }));
  compilerOutput = (await run('npx', ['--no-install', 'tsc', '-p', folder]).catch((error) => error)).stdout;
});

afterAll(() => {
  service.close();
  rmSync(folder, { recursive: true, force: true });
});

test('the examples compile under strict TypeScript', () => {
  expect(examples.length).toBeGreaterThan(0);
  expect(compilerOutput).toBe('');
});

const STORES = [
  { driver: /from '(ioredis|bullmq)'/, url: /'rediss?:\/\/[^']*'|process\.env\.REDIS_URL/g, start: startRedis },
  { driver: /from 'pg'/, url: /'postgres(ql)?:\/\/[^']*'|process\.env\.DATABASE_URL/g, start: startPostgres },
];

/** Points an example at servers that end with its test, since a developer's own may be on the default ports. */
async function giveStores(script) {
  let code = readFileSync(script, 'utf8');
  for (const { driver, url, start } of STORES) {
    if (code.match(url)) {
      const server = await start();
      onTestFinished(() => server.stop());
      code = code.replace(url, JSON.stringify(server.url));
    } else if (driver.test(code)) {
      throw new Error("the example would use its driver's default port; give it a URL, which this test replaces");
    }
  }
  writeFileSync(script, code);
}

test.each(examples)('$title runs, and ends by itself', async ({ file }) => {
  await giveStores(join(folder, `${file}.js`));
  const { stderr } = await run(process.execPath, [`${file}.js`], { cwd: folder, timeout: 30_000 });
  expect(stderr).toBe('');
});

test('every link leads to a file, and to a heading in it', () => {
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('every page that a comment or a config names exists', async () => {
  const { stdout } = await run('grep', [
    '-rIohE',
    'docs/[a-z-]+[.]md',
    'src',
    'test',
    'bench',
    'tools',
    'deploy',
    'examples',
  ]);
  expect(stdout.match(/.+/g).filter((page) => !pages.includes(page))).toEqual([]);
});

function anchorsOf(page) {
  return [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}
