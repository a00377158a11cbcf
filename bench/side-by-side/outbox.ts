export interface OrderEvent {
  number: number;
}

/** Rejects unless the service has processed the event. */
export type Deliver = (event: OrderEvent, signal: AbortSignal) => Promise<void>;

/** What each contender offers an application. */
export interface Outbox {
  send(event: OrderEvent): Promise<unknown>;
  /** Stops, and gives the events that it would still have delivered. */
  close(): Promise<OrderEvent[]>;
}
