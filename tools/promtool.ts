import type { Program } from './programs.js';

/** Prometheus's own checker of metrics and rules. */
export const PROMTOOL: Program = { command: 'promtool', debian: 'prometheus' };
