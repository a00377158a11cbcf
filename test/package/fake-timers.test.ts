import { createRequire } from 'node:module';
import { createCircuit } from 'recloser';
import { afterEach, expect, test, vi } from 'vitest';

createRequire(import.meta.url)('./project/fake-timers.cjs')({ test, expect, afterEach, timers: vi, createCircuit });
