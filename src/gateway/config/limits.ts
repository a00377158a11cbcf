import { DEFAULT_BODY_LIMITS } from '../backlog/bodies.js';
import type { Limits } from '../plan.js';
import type { Context } from './context.js';
import type { Config } from './schema.js';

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

function checkStreams({ streams = 0, connections = Infinity }: NonNullable<Config['limits']>, context: Context): void {
  if (streams <= connections) return;
  context.refuse(
    ['limits', 'streams'],
    'is above limits.connections, and each stream needs one; lower it, or raise that',
  );
}
