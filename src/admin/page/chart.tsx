import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import UPlot from 'uplot';
import type { Sample } from '../views.js';
import { figure, timeOfDay } from '../wording.js';
import type { Series } from './series.js';

const HEIGHT = 170;
const SHORTEST_SPAN_MS = 20_000;
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact' });
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));

interface Props {
  readonly title: string;
  readonly series: readonly Series[];
  readonly samples: readonly Sample[];
}

/** The last minutes. Its legend has the values under the pointer, or else the latest. */
export function Chart({ title, series, samples }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(undefined);
  const [pointedAt, setPointedAt] = useState(-1);

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return undefined;
    const size = () => ({ width: element.clientWidth, height: HEIGHT });
    const hooks = { setCursor: [({ cursor }: UPlot) => setPointedAt(cursor.idx ?? -1)] };
    const made = new UPlot({ ...options(series), ...size(), hooks }, [], element);
    const resizes = new ResizeObserver(() => made.setSize(size()));
    resizes.observe(element);
    plot.current = made;
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, [series]);
  useLayoutEffect(() => {
    const lines = series.map(({ field }) => samples.map((sample) => sample[field]));
    plot.current?.setData([samples.map(({ at }) => at), ...lines]);
  }, [series, samples]);

  const sample = samples.at(pointedAt);
  return (
    <section>
      <h3>{title}</h3>
      <figure>
        <figcaption>{sample && `at ${timeOfDay(sample.at)}`}</figcaption>
        <div ref={frame} class="plot" role="img" aria-label={`${title}, over the last minutes`} />
        <ul class="legend">
          {series.map(({ field, label, dash }) => {
            const amount = sample?.[field] ?? null;
            return (
              <li key={field}>
                <svg aria-hidden="true" style={{ stroke: `var(--${field})` }}>
                  <path d="M0 4h28" stroke-dasharray={dash?.join(' ')} />
                </svg>
                {label}
                <b>{amount === null ? '–' : figure(amount)}</b>
              </li>
            );
          })}
        </ul>
      </figure>
    </section>
  );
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
