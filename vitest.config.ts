import { defineConfig } from 'vitest/config';
import { quickTests } from './tools/quick-tests.js';

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    // These tests start no other process, so they can have every core.
    ...(mode === 'quick' && { include: quickTests(), maxWorkers: '100%' }),
    globalSetup: 'test/support/shared-servers.ts',
    // No test is timed: these only end one that hangs, and must suit a slow, busy machine.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 20 } },
  },
}));
