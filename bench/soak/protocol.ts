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

/** What a shop is asked to do in one transaction. */
export interface Order {
  readonly id: string;
  /** The event's key. */
  readonly account: string;
  /** Whether the event is stored by `enqueue` or by `recloser_enqueue`. */
  readonly way: 'library' | 'sql';
  readonly end: 'commit' | 'rollback';
  /** The event's delay, in milliseconds. */
  readonly delay: string;
}

export const ACCOUNTS = 60;
const ACCOUNTS_OF_CUSTOMER = 3;

/** The partition of an account's events. */
export function customerOf(account: string): string {
  return `customer-${Math.floor(Number(account) / ACCOUNTS_OF_CUSTOMER)}`;
}

export function orderId(serial: number): string {
  return `order-${serial}`;
}

export function isOrder(id: string): boolean {
  return id.startsWith('order-');
}
