// `npm test`: installs, builds and runs the tests. Its arguments go to Vitest.
import { spawnSync } from 'node:child_process';
import { delimiter, dirname } from 'node:path';

// npm runs a script with the first `node` on the PATH, which need not be the Node that started npm.
const node = process.env.npm_node_execpath ?? process.execPath;
const env = { ...process.env, PATH: [dirname(node), process.env.PATH].join(delimiter) };
const flags = process.argv.slice(2);

function run(...args) {
  const { status } = spawnSync(node, args, { env, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

run('--print', "'Testing on Node ' + process.version");
run('tools/setup.js');
if (!flags.includes('quick')) run('--import', 'tsx', 'tools/get-test-programs.ts');
run('node_modules/vitest/vitest.mjs', 'run', ...flags);
