import type { Program } from './programs.js';

/** Prometheus's own checker of metrics and rules. conda-forge has no build of it for Linux on ARM. */
export const PROMTOOL: Program = { command: 'promtool', debian: 'prometheus', conda: 'prometheus' };
