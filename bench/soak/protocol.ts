// What the clients and the service agree on.

/** A line of the service's journal: a write has reached it whole. */
export interface Arrival {
  readonly id: string;
  readonly at: number;
  readonly isIntact: boolean;
}

export const STREAM_EVENTS = Array.from({ length: 15 }, (_, index) => `data: ${index}\n\n`);

export function writeId(serial: number, bad: boolean): string {
  return `${bad ? 'bad' : 'good'}-${serial}`;
}

/** Whether the service rejects this write, with a 400. */
export function isBad(id: string): boolean {
  return id.startsWith('bad-');
}

export function bodyOf(id: string): string {
  return `${id} `.repeat(40);
}
