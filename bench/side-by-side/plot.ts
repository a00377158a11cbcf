// Draws a column for each service, and a row for Recloser and for the peers.
import { FLOOD } from '../recovery/service.js';
import { format } from '../statistics.js';
import { catchUpTime, idealTime } from './catch-up.js';
import { STEP } from './recorded-service.js';
import type { Run } from './results.js';
import { type Contender, DOWN_AT, END_AT, SERVICES, UP_AT } from './scenario.js';

const ROWS: readonly { contender: Contender; title: string }[] = [
  { contender: 'recloser', title: 'Recloser, with no settings' },
  { contender: 32, title: 'cockatiel + BullMQ, tuned for the medium service (concurrency 32)' },
];

const WIDTH = 840;
const MARGIN = 16;
const LEFT = 88;
const COLUMN = 258;
const CHART_WIDTH = 208;
const CHART_HEIGHT = 72;
const HEADER = 44;
const ROW = 268;
const HEIGHT = HEADER + ROWS.length * ROW;
const TICKS = [0, 20_000, 40_000, 60_000];

// It has a ground of its own, since a page's theme need not be the system's.
const STYLE = `
svg { --ground: #fff; --ink: #1f2328; --faint: #59636e; --area: #d5dbe1; --calls: #0757ba; --owed: #9a5200 }
@media (prefers-color-scheme: dark) {
  svg { --ground: #0d1117; --ink: #f0f6fc; --faint: #a5aeb8; --area: #363e49; --calls: #6cb6ff; --owed: #f0a844 }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 16px; font-weight: 700 }
.verdict { font-weight: 700 }
.note { font-size: 12px; fill: var(--faint) }
.end { text-anchor: end }
.middle { text-anchor: middle }
.ground { fill: var(--ground) }
.axis { fill: none; stroke: var(--faint) }
.capacity { fill: var(--area) }
.flood { fill: none; stroke: var(--faint); stroke-width: 1.3; stroke-dasharray: 1.3 2.2 }
.calls { fill: none; stroke: var(--calls); stroke-width: 1.5; stroke-linejoin: round }
.owed { fill: url(#hatch); stroke: var(--owed); stroke-width: 1.5 }
.hatch { stroke: var(--owed); stroke-opacity: 0.5 }
.ideal { stroke: var(--ink); stroke-dasharray: 3 3 }
.crash { stroke: var(--ink); stroke-width: 1.8 }`;

export function plot(runs: readonly Run[]): string {
  const shown = runs.filter((run) => ROWS.some(({ contender }) => contender === run.contender));
  const rows = ROWS.map(({ contender, title }, row) => {
    const cells = shown
      .filter((run) => run.contender === contender)
      .map((run, column) => moved(LEFT + column * COLUMN, 0, cell(run, shown)));
    return moved(0, HEADER + row * ROW, [
      `<path class="axis" opacity="0.4" d="M${MARGIN},0H${WIDTH - MARGIN}"/>`,
      text(MARGIN, 24, title, 'title'),
      text(MARGIN, 120, 'calls'),
      text(MARGIN, 210, 'backlog'),
      ...cells,
    ]);
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img">
<title>Three services recover from an outage, behind Recloser and behind cockatiel with BullMQ</title>
<style>${STYLE}
</style>
<pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><path class="hatch" d="M2,0V5"/></pattern>
<rect class="ground" width="${WIDTH}" height="${HEIGHT}" rx="6"/>
${[legend(), ...rows].join('\n')}
</svg>
`;
}

function legend(): string {
  const keys: [x: number, mark: string, label: string][] = [
    [0, '<path class="capacity" d="M0,-11h22v12H0z"/>', 'capacity (workers)'],
    [168, '<path class="calls" d="M0,-5h22"/>', 'calls in flight'],
    [300, '<path class="flood" d="M0,-5h22"/>', 'crash point'],
    [414, cross(16, -5), 'crash'],
    [500, '<path class="owed" d="M0,-11h22v12H0z"/>', 'events owed'],
    [626, '<path class="ideal" d="M16,-12V3"/>', 'ideal catch-up'],
  ];
  return keys.map(([x, mark, label]) => moved(MARGIN + x, 27, [mark, text(28, 0, label)])).join('\n');
}

/** The runs on one service share their scales. */
function cell(run: Run, shown: readonly Run[]): string[] {
  const alike = shown.filter(({ service }) => service === run.service);
  const mostOwed = roundUp(Math.max(...alike.flatMap(({ owed }) => owed)));
  const { workers, eventsPerSecond } = SERVICES[run.service];
  const mostCalls = FLOOD * workers;
  const crashPoint = run.workers.map((up) => FLOOD * up);
  return [
    text(0, 46, `${run.service}: ${workers} workers, ${eventsPerSecond} events/s`, 'note'),
    text(0, 63, verdict(run), 'verdict'),
    moved(0, 80, [
      area('capacity', run.workers, mostCalls),
      ...axes(mostCalls),
      `<polyline class="flood" points="${points(crashPoint, mostCalls)}"/>`,
      `<polyline class="calls" points="${points(run.inFlight, mostCalls)}"/>`,
      text(x((DOWN_AT + UP_AT) / 2), CHART_HEIGHT - 8, 'outage', 'note middle'),
      ...run.crashedAt.map((time) => cross(x(time), CHART_HEIGHT / 3)),
    ]),
    moved(0, 168, [
      area('owed', run.owed, mostOwed),
      ...axes(mostOwed),
      `<path class="ideal" d="M${x(UP_AT + idealTime(run.service))},0V${CHART_HEIGHT}"/>`,
      ...TICKS.map((time) => `<path class="axis" d="M${x(time)},${CHART_HEIGHT}v4"/>`),
      ...TICKS.map((time) => text(x(time), CHART_HEIGHT + 17, `${time / 1_000} s`, 'note middle')),
    ]),
  ];
}

function verdict(run: Run): string {
  const time = catchUpTime(run);
  const crashes = run.crashedAt.length;
  const ending = time === undefined ? 'still behind' : `caught up in ${format(time / 1_000, 1)} s`;
  return crashes === 0 ? ending : `${crashes} ${crashes === 1 ? 'crash' : 'crashes'}, ${ending}`;
}

function axes(top: number): string[] {
  return [
    `<path class="axis" d="M-3,0H0V${CHART_HEIGHT}H${CHART_WIDTH}"/>`,
    text(-5, 5, format(top), 'note end'),
    text(-5, CHART_HEIGHT + 2, '0', 'note end'),
  ];
}

function area(style: string, series: readonly number[], top: number): string {
  const end = x((series.length - 1) * STEP);
  return `<polygon class="${style}" points="0,${CHART_HEIGHT} ${points(series, top)} ${end},${CHART_HEIGHT}"/>`;
}

function points(series: readonly number[], top: number): string {
  return series.map((value, step) => `${x(step * STEP)},${tenths(CHART_HEIGHT * (1 - value / top))}`).join(' ');
}

function cross(left: number, top: number): string {
  return `<path class="crash" d="M${left},${top}m-3,-3l6,6m0,-6l-6,6"/>`;
}

function text(left: number, top: number, words: string, style?: string): string {
  return `<text x="${left}" y="${top}"${style ? ` class="${style}"` : ''}>${words}</text>`;
}

function moved(left: number, top: number, parts: readonly string[]): string {
  return `<g transform="translate(${left},${top})">\n${parts.join('\n')}\n</g>`;
}

function x(time: number): number {
  return tenths((CHART_WIDTH * time) / END_AT);
}

function tenths(value: number): number {
  return Math.round(value * 10) / 10;
}

/** To a number that reads well on an axis. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value)) / 2;
  return Math.ceil(value / unit) * unit;
}
