import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { httpService } from '../support/servers.js';

test('--version gives the version of the package', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

  expect(await runNode([RECLOSER, '--version']).ended).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test('the help and the manual list the same flags', async () => {
  const { stdout } = await runNode([RECLOSER, 'serve', '--help']).ended;

  const documented = readFileSync('docs/config.md', 'utf8').match(/(?<=^\| `)--[\w-]+/gm);
  expect(stdout.match(/(?<=^ {2})--[\w-]+/gm)).toEqual(documented);
});

test.each([
  ['', 'with --upstream, or a file with --config'],
  ['--config recloser.yaml', '--listen cannot go with --config'],
  ['--upstream ann:secret@HOST', '--upstream is not an http:// or https:// URL'],
  ['--upstream http://ann:12/secret@HOST', '--upstream has an @ after its host'],
  ['--upstream http://HOST/?key=secret', '--upstream has a query'],
  ['--upstream http://HOST --upstrem=http://ann:secret@HOST', 'unknown option'],
  ['--upstream http://HOST --upstrem=ann:secret@HOST', 'unknown option'],
  ["--upstream http://HOST --listen=http://ann:it's@secret@HOST", "argument 'http://…@127.0.0.1:"],
  ['--upstream http://HOST --store redis://HOST?password=a --stor=redis://HOST?password=a-secret', 'unknown option'],
  ['--upstream http://HOST --timout 2s', 'Did you mean --timeout?'],
  ['--upstream http://HOST --timeout 2000', 'with its unit'],
  ['--upstream http://HOST --name=', '--name '],
  ['--upstream http://HOST --listen HOST', 'the port is in use'],
  ['--upstream http://HOST --backlog-store sqlite:a.db', '--backlog-store does nothing without --backlog'],
  ['--upstream http://HOST --backlog-max-body 1MB', '--backlog-max-body does nothing without --backlog'],
  ['--upstream http://HOST --backlog --backlog-store redis://HOST/?password=secret', 'may lose acknowledged writes'],
  ['--upstream http://HOST --backlog --backlog-store mysql://ann:secret@HOST', '--backlog-store is not a postgres://'],
  ['--upstream http://HOST --store ann:secret@HOST', '--store is not a redis://'],
  ['--upstream http://HOST --store=', '--store is not a redis://'],
  ['--upstream http://HOST --store redis://:secret/x@HOST', '--store is not a valid URL'],
  ['--upstream http://HOST --store redis://:secret%@HOST', '--store is not a valid URL'],
  ['--upstream http://HOST --store postgres://HOST/secret@HOST/shop', '--store has a # or an @ out of place'],
  ['--upstream http://HOST --store postgres://HOST/shop&password=secret', '--store has a parameter before its ?'],
  ['--upstream http://HOST --store redis://HOST/secret', '--store has a path that is no database number'],
  ['--upstream http://HOST --store sqlite:postgres://ann:secret@HOST', '--store needs a file'],
  ['--upstream http://HOST --stor=redis://HOST/?password=secret', 'unknown option'],
  ['--upstream http://HOST --stor=redis://HOST/?password=a@secret', 'unknown option'],
  ['--upstream http://HOST --backlog --backlog-store sqlite::memory:', 'needs a file'],
  ['--upstream http://HOST --backlog --backlog-store sqlite://a.db', 'has two slashes'],
])('serve %s fails with one line, which holds no secret', async (flags, message) => {
  const { host } = await httpService();
  const args = flags.replaceAll('HOST', host).split(' ').filter(Boolean);

  const { code, stdout, stderr } = await runNode([RECLOSER, 'serve', '--listen', '127.0.0.1:0', ...args]).ended;

  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain('secret');
});

test('a state change is logged with its reason, under a name without credentials', async () => {
  const service = await httpService((_request, response) => response.writeHead(500).end());
  const gateway = await serve('--upstream', `http://ann:secret@${service.host}/v2/`);

  await expect.poll(async () => (await send(gateway.url)).status).toBe(503);
  gateway.child.kill();

  expect((await gateway.ended).stdout).not.toMatch(/ann|secret/);
  expect(gateway.log.find((line) => 'to' in line)).toMatchObject({
    level: 'warn',
    circuit: `${service.url}/v2`,
    from: 'closed',
    to: 'open',
    reason: expect.stringContaining('in a row'),
    lastFailure: 500,
  });
});

test.each(['SIGINT', 'SIGTERM'])(
  '%s, even twice, lets a request finish, and then the exit code is 0',
  async (signal) => {
    const service = await httpService();
    const gateway = await serve('--upstream', service.url, '--timeout', '1m');
    const answer = send(gateway.url);
    await expect.poll(() => service.seen.length).toBe(1);

    gateway.child.kill(signal);
    await expect.poll(() => gateway.log.at(-1).signal).toBe(signal);
    gateway.child.kill(signal);
    service.seen[0].response.end('done');

    expect((await answer).text).toBe('done');
    expect(await gateway.ended).toMatchObject({ code: 0, stderr: '' });
  },
);
