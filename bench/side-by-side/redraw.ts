// Prints the table and draws the plot from the saved results: npx tsx bench/side-by-side/redraw.ts
import { report } from './report.js';
import { loadRuns } from './results.js';

report(loadRuns());
