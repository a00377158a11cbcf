// Prints the story as it happens: a row for each second, and a line for each turn that it takes.
import type { Journal } from './journal.js';
import { paint, type Style } from './paint.js';
import type { LogLine } from './processes.js';
import type { Traffic } from './traffic.js';

const WIDTHS = { time: 4, events: 18, reads: 17, load: 7 };
const EVENTS_A_BLOCK = 20;

export class Timeline {
  readonly #traffic: Traffic;
  readonly #journal: Journal;
  readonly #start = performance.now();
  readonly #ticker = setInterval(() => this.#printRow(), 1_000);
  /** How much of each list the earlier rows have covered. */
  #shown = { events: 0, reads: 0, journal: 0 };
  #isClosed = true;
  #timeLeft: number | undefined;

  constructor(traffic: Traffic, journal: Journal) {
    this.#traffic = traffic;
    this.#journal = journal;
    const headings = ['events'.padEnd(WIDTHS.events), 'reads'.padEnd(WIDTHS.reads), 'at once', 'backlog'];
    console.log(paint('dim', ['time', ...headings].join('  ')));
  }

  /** Something that happens to the service. */
  announce(text: string): void {
    console.log(paint('bold', `   ▶  ${text}`));
  }

  /** Something that the gateway logged. The probes of a long outage would be all alike, so they are left out. */
  hear({ to, reason, timeLeft }: LogLine): void {
    this.#timeLeft = timeLeft;
    if (to === 'open' && this.#isClosed) console.log(paint('red', `   ◆  The circuit opens: ${reason}`));
    if (to === 'closed')
      console.log(paint('green', `   ◆  The circuit closes: ${reason}. The replay feels its way up`));
    if (to) this.#isClosed = to === 'closed';
  }

  stop(): void {
    clearInterval(this.#ticker);
  }

  #printRow(): void {
    const { events, reads } = this.#traffic.statuses;
    const journal = this.#journal.read();
    const load = Math.max(0, ...journal.slice(this.#shown.journal).map((entry) => entry.load));
    const seconds = Math.round((performance.now() - this.#start) / 1_000);
    const cells = [
      paint('dim', `${seconds}s`.padStart(WIDTHS.time)),
      tally(events.slice(this.#shown.events), WIDTHS.events),
      tally(reads.slice(this.#shown.reads), WIDTHS.reads),
      String(load || '-').padStart(WIDTHS.load),
      this.#backlog(),
    ];
    console.log(cells.join('  ').trimEnd());
    this.#shown = { events: events.length, reads: reads.length, journal: journal.length };
    this.#timeLeft = undefined;
  }

  #backlog(): string {
    const waiting = this.#journal.missing(this.#traffic.queued).length;
    if (waiting === 0) return '';
    const bar = paint('cyan', '█'.repeat(Math.ceil(waiting / EVENTS_A_BLOCK)));
    const outlook = this.#timeLeft === undefined ? '' : paint('dim', ` ~${Math.ceil(this.#timeLeft / 1_000)} s left`);
    return `${bar} ${waiting}${outlook}`;
  }
}

/** Such as "12 ok, 28 queued", padded to `width`. */
function tally(statuses: number[], width: number): string {
  const ok = statuses.filter((status) => status === 200).length;
  const queued = statuses.filter((status) => status === 202).length;
  const counts: [number, string, Style][] = [
    [ok, 'ok', 'green'],
    [queued, 'queued', 'cyan'],
    [statuses.length - ok - queued, 'refused', 'yellow'],
  ];
  const parts = counts
    .filter(([count]) => count > 0)
    .map(([count, word, style]) => ({ text: `${count} ${word}`, style }));
  const padding = ' '.repeat(Math.max(0, width - parts.map(({ text }) => text).join(', ').length));
  return parts.map(({ text, style }) => paint(style, text)).join(', ') + padding;
}
