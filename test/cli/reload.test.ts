import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { configFile } from '../support/config.js';
import { httpService } from '../support/servers.js';

const configFor = (url, more = 'listen: 0') =>
  `${more}\nadmin: 0\nservices: { shop: { url: "${url}" } }\nroutes: [{ path: /, service: shop }]`;

async function servedWithFile() {
  const [one, two] = await Promise.all(['one', 'two'].map((text) => httpService((_, response) => response.end(text))));
  const file = configFile(configFor(one.url));
  const { child } = runNode([RECLOSER, 'serve', file]);
  const log = [];
  createInterface(child.stdout).on('line', (line) => log.push(JSON.parse(line)));
  await expect.poll(() => log.some((line) => line.url)).toBe(true);
  const { admin } = log.find((line) => line.admin);
  const reload = () => runNode([RECLOSER, 'reload', '--admin', admin]).ended;
  return { child, log, file, two, reload, url: log.find((line) => line.url).url };
}

test('SIGHUP applies a changed file, and a bad one is logged', async () => {
  const { child, log, file, two, url } = await servedWithFile();
  writeFileSync(file, 'routes: [');
  child.kill('SIGHUP');
  await expect.poll(() => log.at(-1)).toMatchObject({ level: 'error', code: 'NOT_RELOADED' });
  expect((await send(url)).text).toBe('one');

  writeFileSync(file, configFor(two.url));
  child.kill('SIGHUP');
  await expect.poll(() => log.at(-1).msg).toBe('Reloaded the config');
  expect((await send(url)).text).toBe('two');
});

test('recloser reload prints each mistake, or what needs a restart', async () => {
  const { file, two, url, reload } = await servedWithFile();
  writeFileSync(file, configFor(two.url, 'lisen: 0\naccesLog: true'));
  const refused = await reload();
  expect(refused.code).toBe(1);
  expect(refused.stderr.split('\n')).toEqual([
    'error: The config was not reloaded, and nothing has changed:',
    expect.stringMatching(/recloser.yaml:1: .*did you mean listen/),
    expect.stringMatching(/recloser.yaml:2: .*did you mean accessLog/),
    '',
  ]);

  writeFileSync(file, configFor(two.url, 'listen: 1'));
  expect(await reload()).toMatchObject({
    code: 0,
    stdout: 'Reloaded the config.\nThe change to listen needs a restart.\n',
  });
  expect((await send(url)).text).toBe('two');
});

test('a gateway that was started with flags survives SIGHUP, and says that it has no file', async () => {
  const service = await httpService((_, response) => response.end('up'));
  const { child, log, url } = await serve('--upstream', service.url);
  child.kill('SIGHUP');
  await expect.poll(() => log.at(-1).msg).toContain('start it with --config');
  expect((await send(url)).text).toBe('up');
});

test.runIf(process.platform === 'linux')('a gateway stops when its terminal closes', async () => {
  const service = await httpService((_, response) => response.end('up'));
  const command = `exec "${process.execPath}" "${RECLOSER}" serve --listen 0 --upstream ${service.url}`;
  const terminal = spawn('script', ['-qfc', command, '/dev/null']);
  onTestFinished(() => void terminal.kill());
  let shown = '';
  terminal.stdout.on('data', (text) => (shown += text));
  await expect.poll(() => shown).toMatch(/Listening on \S+,/);
  const [, url] = /Listening on (\S+),/.exec(shown);
  expect((await send(url)).text).toBe('up');

  terminal.kill('SIGKILL');
  await expect.poll(() => send(url).catch((error) => error.code)).toBe('ECONNREFUSED');
});
