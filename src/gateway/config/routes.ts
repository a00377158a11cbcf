import { isDeepStrictEqual } from 'node:util';
import { readBacklogLimits } from '../../backlog/options.js';
import { isStored } from '../backlog/request-backlog.js';
import type { FixedAnswer } from '../client/fixed-answer.js';
import { isReplaced } from '../headers.js';
import type { RoutePlan } from '../plan.js';
import { FORWARDED_PREFIX } from '../route.js';
import { normalPath } from '../router.js';
import { schemeFor } from '../verify/schemes.js';
import type { Context } from './context.js';
import { type Path, suggest } from './mistakes.js';
import type { RouteConfig } from './route-schema.js';
import type { Config } from './schema.js';
import { ValueError } from './values.js';
import { planVerify } from './verify.js';
import { checkWriteOrder } from './write-order.js';

/** Checks each route, and how they go together. */
export function planRoutes({ routes: configs, services }: Config, context: Context): RoutePlan[] {
  const routes = configs.map((config, index) => planRoute(config, ['routes', index], context));
  for (const [index, route] of routes.entries()) {
    const at = ['routes', index];
    if (!Object.hasOwn(services, route.service)) {
      context.refuse([...at, 'service'], `names no service; ${suggest(route.service, Object.keys(services))}`);
    } else if (route.backlog?.resend === false && !services[route.service]?.healthCheck) {
      const problem = 'is false, so each failed probe would cost an entry; give the service a healthCheck';
      context.refuse([...at, 'backlog', 'resend'], problem);
    }
    if (route.stale !== undefined && route.methods?.includes('GET') === false) {
      context.refuse([...at, 'stale'], 'is only for GET; add that to methods, or remove stale');
    }
    if (route.fallback && route.backlog) {
      const problem = 'cannot go with a backlog; give the reads and the writes a route each, by methods';
      context.refuse([...at, 'fallback'], problem);
    }
    if (route.fallback) checkFixedAnswer(route.fallback, [...at, 'fallback'], context);
    checkBacklog(route, [...at, 'backlog'], context);
    if (route.stripPrefix && route.path === '/') {
      context.refuse([...at, 'stripPrefix'], 'has nothing to strip from the path /; remove it');
    }
    checkCors(route, [...at, 'cors'], context);
  }
  checkAgainstEarlier(routes, context);
  if (context.mistakes.length === 0) checkWriteOrder(routes, context);
  return routes;
}

function planRoute(config: RouteConfig, at: Path, context: Context): RoutePlan {
  const { backlog, stale, cors: typedCors, verify: typedVerify, ...rest } = config;
  const verify = typedVerify && planVerify(typedVerify, [...at, 'verify'], context);
  const { maxAge, ignoreHeaders } = typeof stale === 'object' ? stale : { maxAge: stale, ignoreHeaders: undefined };
  const cors = typedCors && { ...typedCors, origins: [typedCors.origins].flat() };
  const route = { ...rest, cors, verify, stale: maxAge, staleIgnoreHeaders: ignoreHeaders };
  const path = normalPath(route.path);
  if (!backlog) return { ...route, path };
  // The name does not depend on the route's position in the file. It starts with the service's name, so that a route
  // that is pointed at another service does not replay the old service's entries to it. It leaves out the
  // host, since two hosts may be names for one site, whose writes must keep one order.
  const { name: part = route.path.replace(/\/$/, ''), ...options } = backlog === true ? {} : backlog;
  const name = part === '' ? route.service : `${route.service}:${part}`;
  return { ...route, path, backlog: { ...options, name } as RoutePlan['backlog'] };
}

function checkBacklog(route: RoutePlan, at: Path, context: Context): void {
  const { backlog, methods, stripPrefix } = route;
  if (backlog === undefined) return;
  const { order, keyHeader, idHeader, answer, maxBody, resend, when, ...limits } = backlog;
  context.askLibrary(at, () => readBacklogLimits(limits, ''));
  const key = keyHeader?.toLowerCase() ?? '';
  if (isReplaced(key) || (stripPrefix && key === FORWARDED_PREFIX)) {
    const problem = 'is a header that the gateway removes or rewrites, so it cannot keep an order';
    context.refuse([...at, 'keyHeader'], `${problem}; give one that your clients set, such as x-order-id`);
  }
  if (order !== undefined && keyHeader !== undefined) {
    context.refuse([...at, 'order'], 'cannot go with keyHeader, which is an order of its own; keep one');
  }
  checkIdHeader(route, [...at, 'idHeader'], context);
  if (answer) checkAnswer(answer, [...at, 'answer'], context);
  if (methods && !methods.some(isStored)) {
    context.refuse(at, 'is only for POST, PUT, PATCH and DELETE; add one to methods, or remove backlog');
  }
}

function checkIdHeader({ backlog, verify }: RoutePlan, at: Path, context: Context): void {
  if (backlog?.idHeader === undefined) return;
  const name = backlog.idHeader.toLowerCase();
  const wayOut = "give the header that has the sender's id, such as webhook-id or x-github-delivery";
  if (isReplaced(name) || ['host', 'x-forwarded-host', FORWARDED_PREFIX].includes(name)) {
    context.refuse(at, `is a header that the gateway removes or rewrites; ${wayOut}`);
  }
  if (verify && schemeFor(verify).changingHeaders.includes(name)) {
    context.refuse(at, `is part of the signature, which differs in each repeat; ${wayOut}`);
  }
  if (backlog.when !== 'first') {
    context.refuse(at, "needs when: first, since the service's own answer is not kept for a repeat; add that");
  }
  if (backlog.keepResults === 0) {
    context.refuse(at, 'cannot go with keepResults: 0, since a repeat is known by its result; remove one of them');
  }
}

function checkAnswer(answer: FixedAnswer, at: Path, context: Context): void {
  const { status = 200 } = answer;
  if (status >= 200 && status < 300) checkFixedAnswer(answer, at, context);
  else context.refuse([...at, 'status'], 'would not tell a client that its write is safe; give one from 200 to 299');
}

function checkCors({ cors }: RoutePlan, at: Path, context: Context): void {
  if (cors?.credentials && cors.origins.includes('*')) {
    const problem = 'cannot go with the origin "*", since any site could then act for your users; list the origins';
    context.refuse([...at, 'credentials'], problem);
  }
}

/** Refuses a route that takes the same requests as an earlier one, or shares its backlog but not its options. */
function checkAgainstEarlier(routes: readonly RoutePlan[], context: Context): void {
  const firstWith = new Map<string, number>();
  const earlierWith = (index: number, ...traits: unknown[]): number | undefined => {
    const key = JSON.stringify(traits);
    const first = firstWith.get(key) ?? index;
    firstWith.set(key, first);
    return first < index ? first : undefined;
  };

  // A route without methods takes what the others of its path leave, so it is a twin only of another such route.
  for (const [index, { host, path, methods = ['*'], backlog, timeout }] of routes.entries()) {
    const at = ['routes', index];
    const twin = methods.map((method) => earlierWith(index, host, path, method)).find((other) => other !== undefined);
    if (twin !== undefined) {
      const wayOut = 'merge the two, or give them different methods or hosts';
      context.refuse([...at, 'path'], `is also that of routes[${twin}]; ${wayOut}`);
    }
    const sharer = backlog && earlierWith(index, backlog.name);
    if (sharer !== undefined && !isDeepStrictEqual(routes[sharer]?.backlog, backlog)) {
      const problem = `is shared with routes[${sharer}], whose options differ; make them the same, or give one a name`;
      context.refuse([...at, 'backlog'], problem);
    }
    if (sharer !== undefined && routes[sharer]?.timeout !== timeout) {
      const problem = `is shared with routes[${sharer}], whose timeout differs; give both routes the same timeout`;
      context.refuse([...at, 'backlog'], problem);
    }
  }
}

const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);

/** Refuses an answer that could not be sent as it is written. Otherwise that would first show in an outage. */
function checkFixedAnswer({ status = 200, json, body }: FixedAnswer, at: Path, context: Context): void {
  if (json !== undefined && body !== undefined) context.refuse(at, 'has both json and body; keep one');
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    context.refuse([...at, 'status'], 'is not valid; give a status from 200 to 599');
  }
  if (STATUSES_WITHOUT_BODY.has(status) && (json !== undefined || body)) {
    const problem = `cannot be sent with the status ${status}, which has no body; remove it, or give another status`;
    context.refuse([...at, json === undefined ? 'body' : 'json'], problem);
  }
  try {
    JSON.stringify(json, refuseLoss);
  } catch (error) {
    context.refuse([...at, 'json'], error instanceof ValueError ? error.message : 'is too large; shorten it');
  }
}

/** A replacer that throws for the YAML values that `JSON.stringify` would silently turn into something else. */
function refuseLoss(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // `value` has already been through its `toJSON`.
  const given = this[key];
  if (typeof given === 'number' && !Number.isFinite(given)) {
    throw new ValueError('has .inf or .nan, which JSON cannot hold; give a number, or put it in quotes');
  }
  if (given instanceof Set || given instanceof Map || given instanceof Uint8Array) {
    throw new ValueError('has a !!set, !!omap or !!binary, which JSON cannot hold; give a list, a mapping or text');
  }
  return value;
}
