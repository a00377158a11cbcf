import UPlot from 'uplot';
import type { Sample } from '../views.js';
import { timeOfDay } from '../wording.js';
import { element, setText } from './dom.js';
import type { View } from './keyed-list.js';
import { legend } from './legend.js';
import type { Series } from './series.js';

const HEIGHT = 170;
const SHORTEST_SPAN_MS = 20_000;
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact' });
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));

/** The last minutes. Its legend has the values under the pointer, or else the latest. */
export function chart(description: string, series: readonly Series[]): View<readonly Sample[]> {
  const frame = element('div', { class: 'plot', role: 'img', 'aria-label': description });
  const values = legend(series);
  const moment = element('figcaption');
  let samples: readonly Sample[] = [];
  let plot: UPlot | undefined;

  const showValues = () => {
    const sample = samples.at(plot?.cursor.idx ?? -1);
    values.update(sample);
    setText(moment, sample ? `at ${timeOfDay(sample.at)}` : '');
  };
  const draw = () => {
    // A folded card's charts cost nothing.
    const width = frame.clientWidth;
    if (width === 0) return;
    plot ??= new UPlot({ ...options(series), width, height: HEIGHT, hooks: { setCursor: [showValues] } }, [], frame);
    if (plot.width !== width) plot.setSize({ width, height: HEIGHT });
    plot.setData([samples.map(({ at }) => at), ...series.map(({ field }) => samples.map((sample) => sample[field]))]);
    showValues();
  };
  const resizes = new ResizeObserver(draw);
  resizes.observe(frame);

  return {
    root: element('figure', {}, moment, frame, values.root),
    update(latest) {
      samples = latest;
      draw();
    },
    dispose() {
      resizes.disconnect();
      plot?.destroy();
    },
  };
}

function options(series: readonly Series[]): Omit<UPlot.Options, 'width' | 'height'> {
  const fromZero = (max: number): UPlot.Range.MinMax => [0, Math.max(max * 1.1, 4)];
  const axis: UPlot.Axis = { stroke: colour('quiet'), font: '11px system-ui', ticks: { show: false }, gap: 6 };
  const amounts: UPlot.Axis = {
    ...axis,
    size: 38,
    incrs: WHOLE_STEPS,
    values: (_plot, ticks) => ticks.map((tick) => COMPACT.format(tick)),
  };
  const noGrid = { show: false };
  const hasRight = series.some(({ isOnRight }) => isOnRight);
  return {
    ms: 1,
    padding: [8, (_plot, _side, [, hasRightAxis]) => (hasRightAxis ? 0 : 24), 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { range: ({ data: [times] }) => timeRange(times?.[0], times?.[times.length - 1]) },
      left: { range: (_plot, _min, max) => fromZero(max) },
      // Without a range the axis is left out, as it should be while the pacer has no limit.
      right: { range: (_plot, _min, max) => (max === null ? [null, null] : fromZero(max)) },
    },
    axes: [
      { ...axis, size: 24, space: 80, grid: noGrid, values: (_plot, ticks) => ticks.map(timeOfDay) },
      { ...amounts, scale: 'left', grid: { stroke: colour('line'), width: 1 } },
      { ...amounts, scale: 'right', side: 1, grid: noGrid, stroke: colour('limit'), show: hasRight },
    ],
    series: [{}, ...series.map(line)],
  };
}

/** With no samples there is no time axis. uPlot's own range would show 1970, and for a single sample the future. */
function timeRange(first: number | undefined, last: number | undefined): UPlot.Range.MinMax {
  return first === undefined || last === undefined ? [null, null] : [Math.min(first, last - SHORTEST_SPAN_MS), last];
}

function line({ field, dash, isFilled, isOnRight }: Series): UPlot.Series {
  const stroke = colour(field);
  return {
    scale: isOnRight ? 'right' : 'left',
    stroke,
    fill: isFilled ? () => `${stroke()}22` : undefined,
    width: 2,
    dash: dash?.map((length) => length * devicePixelRatio),
    points: { show: false },
  };
}

/** Read at each drawing, so that the chart follows a change between light and dark. */
function colour(name: string): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
