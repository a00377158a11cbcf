import { closeSync, openSync, readFileSync } from 'node:fs';

/** Follows a server's own record of the requests that it answered. An event is a request with `?event=NUMBER`. */
export class AccessLog {
  readonly delivered = new Set<number>();
  answered = 0;
  turnedAway = 0;
  readonly #file: number;
  #partLine = '';

  constructor(path: string) {
    this.#file = openSync(path, 'a+');
  }

  /** Reads the lines that were added since the last time. */
  update(): void {
    const lines = (this.#partLine + readFileSync(this.#file, 'utf8')).split('\n');
    this.#partLine = lines.pop() ?? '';
    for (const line of lines) {
      const event = /\?event=(\d+)$/.exec(line)?.[1];
      this.answered++;
      if (!line.startsWith('2')) this.turnedAway++;
      else if (event) this.delivered.add(Number(event));
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
