import { readdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { runNode } from './support/command.js';
import { backlogFile } from './support/gateway-backlog.js';

test('the demo tells of an outage and a replay, loses and crashes nothing, ends by itself and leaves no file', async () => {
  const folder = dirname(backlogFile());
  const env = { ...process.env, TMPDIR: folder, TSX_DISABLE_CACHE: '1' };

  const { code, stdout, stderr } = await runNode([resolve('tools/start.js')], { cwd: folder, env }).ended;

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
  const { code, stdout } = await runNode(['tools/start.js', 'serve', '--help']).ended;

  expect(code).toBe(0);
  expect(stdout).toContain('Usage: recloser serve');
});
