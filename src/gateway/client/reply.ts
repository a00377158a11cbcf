import type { ServerResponse } from 'node:http';
import type { EntryResult } from '../../index.js';
import type { RawHeaders } from '../headers.js';
import { pathOf } from '../path.js';
import { writeHead } from './head.js';

/** An answer that the gateway gives in the service's place: a stale answer, a fallback, a 202 or a redirect. */
export interface Reply {
  /** Its `Recloser-Source`, if it has one. */
  readonly source?: 'stale' | 'fallback' | 'backlog';
  /** The backlog's entry that it is about. */
  readonly id?: string;
  /** The failure or refusal because of which it is given, for the access log. */
  readonly error?: unknown;
  sendTo(response: ServerResponse): void;
}

// What a client hears of a stored request: a 202 at once, and its outcome when it asks at the 202's `Location`.

const OUTCOMES = '/.recloser/requests/';

/** Tells the client that its request is stored, as the entry with this id. `root` is its path to the gateway. */
export function queuedReply(id: string, root: string): Reply {
  return jsonReply(202, { id }, ['Location', root + OUTCOMES + id]);
}

/** The id in a request's target, if that is the `Location` of a 202. */
export function polledId(target: string): string | undefined {
  const path = pathOf(target);
  return path?.startsWith(OUTCOMES) ? path.slice(OUTCOMES.length).split('?', 1)[0] : undefined;
}

/** Copies each field by name. `lastError` is left out, since it may name the service's address. */
export function outcomeReply(id: string, result: EntryResult): Reply {
  const { state, status, attempts, queuedAt, deliveredAt } = result;
  const answer = state === 'dead' ? result.answer : undefined;
  const outcome = { id, state, status, answer, attempts, queuedAt, deliveredAt };
  return jsonReply(200, outcome, ['Cache-Control', 'no-store']);
}

function jsonReply(status: number, content: { readonly id: string }, more: RawHeaders): Reply {
  const body = Buffer.from(JSON.stringify(content));
  const headers = ['Content-Type', 'application/json', 'Content-Length', String(body.length)];
  headers.push('Recloser-Source', 'backlog', ...more);
  return { source: 'backlog', id: content.id, sendTo: (response) => writeHead(response, status, headers).end(body) };
}
