import type { ServerResponse } from 'node:http';

/** An answer that the gateway gives in the service's place: a stale answer, a fallback, or the 202 for a stored write. */
export interface Reply {
  sendTo(response: ServerResponse): void;
}
