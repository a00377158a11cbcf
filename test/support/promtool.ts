import { spawnSync } from 'node:child_process';
import { getProgram } from '../../tools/programs.js';
import { PROMTOOL } from '../../tools/promtool.js';

/** Runs promtool, and gives its exit code with all that it printed. */
export function promtool(args, input = '') {
  const { status, stdout, stderr } = spawnSync(getProgram(PROMTOOL), args, { input, encoding: 'utf8' });
  return { status, output: stdout + stderr };
}
