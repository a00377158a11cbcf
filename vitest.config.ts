import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { quickTests } from './tools/quick-tests.js';

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    // Tests of real servers wait for about half of their time, so two files share each core.
    maxWorkers: 2 * availableParallelism(),
    ...(mode === 'quick' && { include: quickTests(), maxWorkers: '100%' }),
    // The built files need no transform, and Node loads and runs them faster by itself.
    server: { deps: { external: [/\/dist\//] } },
    globalSetup: 'test/support/shared-servers.ts',
    // No test is timed: these only end one that hangs, and must suit a slow, busy machine.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 20 } },
  },
}));
