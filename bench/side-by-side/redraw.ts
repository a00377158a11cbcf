// Prints the table and draws the plot from the saved results: npx tsx bench/side-by-side/redraw.ts
import { drawPlot, printTable } from './report.js';
import { loadRuns } from './results.js';

const runs = loadRuns();
printTable(runs);
drawPlot(runs);
