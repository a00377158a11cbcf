import { expect, test } from 'vitest';
import { runNode } from './support/command.js';

test('the demo shows an outage and a recovery, and ends by itself', async () => {
  const { code, stdout, stderr } = await runNode(['scripts/start.js']).ended;

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const story = [
    /\d+ answered in \d+ ms/,
    /The service hangs/,
    /\d+ timed out in \d+ ms/,
    /circuit open: \w/,
    /\d+ refused in \d+ ms/,
    /circuit closed: \w/,
    /\d+ answered in \d+ ms/,
    /Of \d+ calls/,
  ];
  expect(stdout).toMatch(new RegExp(story.map(({ source }) => source).join('.*'), 's'));
});

test('given arguments, the start script is the real command', async () => {
  const { code, stdout } = await runNode(['scripts/start.js', 'serve', '--help']).ended;

  expect(code).toBe(0);
  expect(stdout).toContain('Usage: recloser serve');
});
