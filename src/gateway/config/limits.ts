import type { z } from 'zod';
import { DEFAULT_BODY_LIMITS } from '../backlog/bodies.js';
import type { Limits } from '../plan.js';
import type { Context } from './context.js';
import { duration, readNumber, scalar, section, size } from './fields.js';
import type { Config } from './schema.js';
import { ValueError } from './values.js';

const DAY = 86_400_000;

const count = scalar(
  (typed) => {
    const value = readNumber(typed);
    if (Number.isSafeInteger(value) && value > 0) return value;
    throw new ValueError('give a whole number above zero, such as 1000');
  },
  { type: 'integer', minimum: 1 },
);

/** Node's timers overflow after 24 days, and then fire at once. */
const wait = duration.refine((milliseconds) => milliseconds <= DAY, 'is too long; give a time up to 1d');

export const limitsSchema = section({
  connections: count.describe('Connections from clients. Default 16384, or as many as the file descriptors allow.'),
  streams: count.describe("One service's WebSockets and answers that are still streaming. Default 4096."),
  bodies: size.describe('The bodies of writes on backlog routes that are in memory at once. Default 256MiB.'),
  staleCache: size.describe('All stale answers together. Default 128MiB.'),
  headersTimeout: wait.describe("The longest wait for a request's headers. Default 30s."),
  idleTimeout: wait.describe('How long a body or a WebSocket may stand still. Default 5m.'),
}).partial();

/** Checks the limits against each other and against the routes. A limit that the file leaves out is left out here. */
export function planLimits({ limits = {}, routes }: Config, context: Context): Limits {
  checkStreams(limits, context);
  for (const [index, { backlog }] of routes.entries()) {
    const maxBody = (typeof backlog === 'object' && backlog.maxBody) || DEFAULT_BODY_LIMITS.maxBody;
    if (backlog && limits.bodies !== undefined && maxBody > limits.bodies) {
      const problem = `takes bodies of up to ${maxBody} bytes, which can never fit in limits.bodies`;
      context.refuse(['routes', index, 'backlog'], `${problem}; raise that, or give this backlog a lower maxBody`);
    }
  }
  const { bodies: maxBuffered, staleCache: staleBytes, headersTimeout: headers, idleTimeout: idle, ...same } = limits;
  const all = Object.entries({ ...same, maxBuffered, staleBytes, headers, idle });
  return Object.fromEntries(all.filter(([, value]) => value !== undefined));
}

function checkStreams({ streams = 0, connections = Infinity }: z.output<typeof limitsSchema>, context: Context): void {
  if (streams <= connections) return;
  context.refuse(
    ['limits', 'streams'],
    'is above limits.connections, and each stream needs one; lower it, or raise that',
  );
}
