export interface OrderEvent {
  readonly n: number;
  readonly type: string;
  readonly note: string;
}

/** About 200 bytes of JSON. */
export function orderEvent(n: number): OrderEvent {
  return { n, type: 'order.paid', note: 'x'.repeat(160) };
}
