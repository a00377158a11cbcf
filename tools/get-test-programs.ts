// Runs before the tests, so that nothing is installed in the middle of them.
import { CHROMIUM } from './chromium.js';
import { NGINX } from './nginx.js';
import { getProgram } from './programs.js';
import { PROMTOOL } from './promtool.js';
import { MARIADB, POSTGRES, REDIS } from './store-servers.js';
import { PGREP } from './throwaway-server.js';

try {
  for (const program of [PGREP, REDIS, POSTGRES, MARIADB, CHROMIUM, PROMTOOL, NGINX]) getProgram(program);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
