import type { ServerResponse } from 'node:http';

/** An answer that the gateway gives in the service's place: a stale answer, a fallback, a 202 or a redirect. */
export interface Reply {
  /** Its `Recloser-Source`, if it has one. */
  readonly source?: 'stale' | 'fallback' | 'backlog';
  /** The backlog's entry that it is about. */
  readonly id?: string;
  sendTo(response: ServerResponse): void;
}
