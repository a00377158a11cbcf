// Writes a fixture beside this file with a build of a release, for `format-1.test.ts`:
//
//   tsx test/fleet/released/write.ts FOLDER_OF_THAT_BUILD VERSION
//
// A fixture has each record's text under its name. Every kind of store keeps the same text.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { startRedis } from '../../../tools/store-servers.js';

const [release, version] = process.argv.slice(2);
const program = readFileSync(new URL('program.js', import.meta.url), 'utf8');

const server = await startRedis();
spawnSync(process.execPath, ['--input-type=module', '--eval', program, server.url, version], {
  cwd: release,
  stdio: 'inherit',
});
const client = new Redis(server.url);
const records = Object.entries(await client.hgetall('recloser:circuits'))
  .filter(([field]) => field.endsWith(':document'))
  .map(([field, text]) => [JSON.parse(field.replace(/:document$/, '')), text])
  .sort();
writeFileSync(new URL(`${version}.json`, import.meta.url), `${JSON.stringify(Object.fromEntries(records), null, 2)}\n`);
client.disconnect();
await server.stop();
