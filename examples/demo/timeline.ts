// Prints the story as it happens: a row for each second's calls, and a line for each thing that changed.
import { styleText } from 'node:util';
import type { StateChange } from './processes.js';
import type { Call } from './traffic.js';

type Colour = 'green' | 'red' | 'yellow' | 'cyan' | 'bold' | 'dim';

const OUTCOMES: Record<number, { mark: string; word: string; colour: Colour }> = {
  200: { mark: '●', word: 'answered', colour: 'green' },
  504: { mark: '×', word: 'timed out', colour: 'red' },
  503: { mark: '·', word: 'refused', colour: 'yellow' },
};
const STATE_COLOURS: Record<StateChange['to'], Colour> = { closed: 'green', open: 'red', 'half-open': 'yellow' };
const MARKS_WIDTH = 32;

export class Timeline {
  readonly #start = performance.now();
  readonly #ticker = setInterval(() => this.#printRow(), 1_000);
  readonly #calls: Call[] = [];
  #printed = 0;

  constructor() {
    const legend = Object.entries(OUTCOMES).map(
      ([status, { mark, word, colour }]) => `${paint(colour, mark)} ${word} (${status})`,
    );
    console.log(`Each mark is one call:  ${legend.join('   ')}\n`);
    console.log(
      paint('dim', `${'time'.padStart(6)}  ${'calls'.padEnd(MARKS_WIDTH)}  what callers got, and their wait`),
    );
  }

  record(call: Call): void {
    this.#calls.push(call);
  }

  /** Something that happens to the service. */
  announce(text: string): void {
    this.#printRow();
    this.#print(paint('bold', `▶ ${text}`));
  }

  stateChanged({ to, reason }: StateChange): void {
    this.#printRow();
    this.#print(`${paint(STATE_COLOURS[to], `◆ circuit ${to}`)}: ${reason}`);
  }

  /** Prints the last row, and the count of the whole run. */
  finish(): void {
    clearInterval(this.#ticker);
    this.#printRow();
    console.log(`\nOf ${this.#calls.length} calls (with the median wait):`);
    for (const line of summarise(this.#calls)) console.log(`  ${line}`);
  }

  #printRow(): void {
    const calls = this.#calls.slice(this.#printed);
    this.#printed = this.#calls.length;
    if (calls.length === 0) return;
    const marks = calls.map(({ status }) => paint(outcomeOf(status).colour, outcomeOf(status).mark)).join('');
    const padding = ' '.repeat(Math.max(0, MARKS_WIDTH - calls.length));
    this.#print(`${marks}${padding}  ${summarise(calls).join(', ')}`);
  }

  #print(text: string): void {
    const seconds = (performance.now() - this.#start) / 1_000;
    console.log(`${paint('dim', `${seconds.toFixed(1)}s`.padStart(6))}  ${text}`);
  }
}

function summarise(calls: Call[]): string[] {
  const statuses = [...new Set(calls.map(({ status }) => status))];
  return statuses.map((status) => {
    const waits = calls.filter((call) => call.status === status).map(({ waited }) => waited);
    return `${waits.length} ${outcomeOf(status).word} in ${Math.round(median(waits))} ms`;
  });
}

function outcomeOf(status: number): (typeof OUTCOMES)[number] {
  return OUTCOMES[status] ?? { mark: '?', word: `got ${status}`, colour: 'cyan' };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;
}

function paint(colour: Colour, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(colour, text) : text;
}
