// The service's own record. It is a file, so it outlives a crash, and the demo's counts come from it.
import { appendFileSync, readFileSync } from 'node:fs';

/** `load` is how many requests the service held when this one came. */
export type JournalEntry = { readonly load: number } & (
  | { readonly kind: 'event'; readonly id: number }
  | { readonly kind: 'read' | 'crash' }
);

export class Journal {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    appendFileSync(path, '');
  }

  write(entry: JournalEntry): void {
    appendFileSync(this.path, `${JSON.stringify(entry)}\n`);
  }

  read(): JournalEntry[] {
    // What follows the last line break is empty, or is still being written.
    const lines = readFileSync(this.path, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  /** The ids of the events that the service has processed, repeats included. */
  events(): number[] {
    return this.read().flatMap((entry) => (entry.kind === 'event' ? [entry.id] : []));
  }

  /** Those of `ids` that it has not. */
  missing(ids: readonly number[]): number[] {
    const processed = new Set(this.events());
    return ids.filter((id) => !processed.has(id));
  }

  crashes(): number {
    return this.read().filter(({ kind }) => kind === 'crash').length;
  }
}
