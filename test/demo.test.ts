import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { runNode } from './support/command.js';
import { backlogFile } from './support/gateway-backlog.js';

/** The start script builds anew, so it runs in a copy of the checkout while other tests use this one's `dist/`. */
function start(args, env = process.env) {
  const cwd = dirname(backlogFile());
  const sources = readdirSync('.').filter((name) => /^(src|tools|examples|rolldown\.config\.js|.*\.json)$/.test(name));
  for (const name of sources) cpSync(name, join(cwd, name), { recursive: true });
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
  return runNode(['tools/start.js', ...args], { cwd, env }).ended;
}

test('the demo tells of an outage and a replay, loses and crashes nothing, ends by itself and leaves no file', async () => {
  const folder = dirname(backlogFile());
  const env = { ...process.env, TMPDIR: folder, TSX_DISABLE_CACHE: '1', NODE_DISABLE_COMPILE_CACHE: '1' };

  const { code, stdout, stderr } = await start([], env);

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const story = [
    /on the dashboard: http:\/\/127\.0\.0\.1:[1-9]\d+/,
    /The service is killed/,
    /The circuit opens: \w/,
    /\d+ queued +\d+ refused/,
    /The service is back, cold/,
    /The circuit closes: \w/,
    /Caught up/,
    /events sent +(\d{3,})\s+delivered +\1 /,
    /lost +0\s+crashes +0\b/,
    /without Recloser: it crashed/,
  ];
  expect(stdout).toMatch(new RegExp(story.map(({ source }) => source).join('.*'), 's'));
  expect(readdirSync(folder)).toEqual([]);
}, 90_000);

test('given arguments, the start script is the real command', async () => {
  const { code, stdout } = await start(['serve', '--help']);

  expect(code).toBe(0);
  expect(stdout).toContain('Usage: recloser serve');
});
