// Reads the parameters and the body of a request about circuits.
import type { IncomingMessage } from 'node:http';
import { duration, object, oneOf, optional, text } from '../../support/readers.js';
import { AdminProblem } from '../http/problem.js';
import type { HoldRequest } from '../views.js';

const MAX_BODY_BYTES = 16 * 1_024;

const length = (value: unknown, path: string): HoldRequest['for'] => (value === 'same' ? value : duration(value, path));
const readHold = object({ state: oneOf('open', 'closed'), for: optional(length), reason: optional(text(1_000)) });

/** Which part of a circuit's or group's view is asked for. */
export interface ViewOptions {
  /** Only the hosts or keys that have this text. */
  readonly find?: string | undefined;
  /** With the samples later than this time. Without it there is no history. */
  readonly historyAfter?: number | undefined;
}

export function viewOptions(query: URLSearchParams): ViewOptions {
  const after = Number(query.get('after'));
  if (Number.isNaN(after)) throw new AdminProblem('BAD_REQUEST', "after is not a time; give the last sample's at.");
  return { find: query.get('find') || undefined, historyAfter: query.get('history') === '1' ? after : undefined };
}

/** The fields come in the query, or as a JSON body. */
export async function holdRequest(query: URLSearchParams, request: IncomingMessage): Promise<HoldRequest> {
  const { name, seenHold, ...fields } = Object.fromEntries(query);
  const given = 'state' in fields ? { ...fields, for: Number(fields.for) || fields.for } : await jsonBody(request);
  return readHold(given, '') as HoldRequest;
}

async function jsonBody(request: IncomingMessage & { body?: unknown }): Promise<unknown> {
  if (request.readableEnded) {
    // A framework has read it. Express leaves what it parsed on the request.
    if (request.body !== undefined) return request.body;
    throw new AdminProblem(
      'BAD_REQUEST',
      'The server has read the body itself; give state, for and reason in the query.',
    );
  }
  const body = await readBody(request);
  try {
    return JSON.parse(body);
  } catch {
    throw new AdminProblem('BAD_REQUEST', 'The body is not JSON; send one such as {"state":"open"}.');
  }
}

function readBody(request: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request
      .on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size <= MAX_BODY_BYTES) chunks.push(chunk);
        else reject(new AdminProblem('BODY_TOO_LARGE', 'The body is over 16 KiB.', { connection: 'close' }));
      })
      .on('end', () => resolve(new TextDecoder().decode(Buffer.concat(chunks))))
      .on('error', () => reject(new AdminProblem('BAD_REQUEST', 'The request ended before its body did.')));
  });
}
