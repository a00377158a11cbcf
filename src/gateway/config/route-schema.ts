// The shape of a route in recloser.yaml.
import { METHODS } from 'node:http';
import { z } from 'zod';
import * as field from './fields.js';
import {
  boolean,
  duration,
  either,
  headerName,
  headerValue,
  number,
  oneOrMore,
  scalar,
  section,
  TOKEN,
  text,
  wanting,
} from './fields.js';
import { readHost, readOrigin, ValueError } from './values.js';

const CREDENTIALS = /^(authorization|cookie|proxy-authorization)$/;

const method = scalar(
  (typed) => {
    if (METHODS.includes(typed.toUpperCase())) return typed.toUpperCase();
    throw new ValueError('give an HTTP method, such as GET or POST');
  },
  { type: 'string' },
);

const backlog = section({
  name: text('a name').describe("Stands for the route's path in the backlog's name."),
  keyHeader: text("a header's name", TOKEN).describe('Requests with one value of this header keep their order.'),
  when: z
    .enum(['always', 'prefer-async'], wanting('always or prefer-async'))
    .describe('With prefer-async, only requests that carry Prefer: respond-async are stored.'),
  maxBody: field.bodySize.describe(
    'A larger body gets 413. Unset by default: a body over 10MiB is then passed on, and never stored.',
  ),
  maxEntries: number,
  maxBytes: field.size,
  deliveredStatuses: z
    .array(number, wanting('a list, such as [303]'))
    .describe('The statuses besides 2xx that mean the service has taken a request.'),
  deadAfter: section({ failures: number, over: duration }).partial(),
  expireAfter: duration,
  maxGap: duration.describe('The longest wait between attempts while nothing is delivered. Default 30s.'),
  keepDead: duration.describe('How long a dead entry is kept. By default, until it is retried or dropped.'),
  keepResults: field.durationOrZero.describe("How long a delivered request's outcome is kept."),
  resend: boolean,
}).partial();

const fallback = section({
  status: number,
  headers: z.record(headerName, headerValue, wanting('a mapping of names to values')),
  json: z.unknown(),
  body: z.string(wanting('text, or use json')),
}).partial();

const ignoredHeader = scalar(
  (typed) => {
    const name = typed.toLowerCase();
    // A token may hold a *, but whoever types one here means a wildcard.
    if (!TOKEN.test(name) || name.includes('*')) throw new ValueError("give a header's whole name, such as x-attempt");
    if (CREDENTIALS.test(name)) throw new ValueError("remove it, since one user would be given another's answer");
    return name;
  },
  { type: 'string' },
);

const stale = section({
  maxAge: duration,
  ignoreHeaders: z
    .array(ignoredHeader, wanting('a list, such as [x-attempt]'))
    .optional()
    .describe('Requests that differ only in these headers share a stale answer.'),
});

const ORIGINS_WANTED = 'an origin, such as https://shop.example.com';

const cors = section({
  origins: oneOrMore(scalar(readOrigin, { type: 'string' }), ORIGINS_WANTED).describe(
    'The pages that may read the answers: https://shop.example.com, https://*.example.com or "*".',
  ),
  credentials: boolean.optional().describe('Lets those pages send cookies. Default false.'),
  exposeHeaders: z
    .array(text("a header's name", TOKEN), wanting('a list, such as [etag]'))
    .optional()
    .describe('What pages may read besides Location, Retry-After and Recloser-Source.'),
  maxAge: field.durationOrZero.optional().describe("How long a browser may reuse a preflight's answer. Default 10m."),
});

export const route = section({
  host: scalar(readHost, { type: 'string' })
    .optional()
    .describe('Such as shop.example.com or *.example.com. Default: all.'),
  path: text(
    'a prefix such as /orders, with no wildcard, :parameter, query or ..',
    /^(?=\/)(\/(?!:|\.\.?(\/|$))[^/*?#{}\s]+)*\/?$/,
  ),
  methods: z.array(method, wanting('a list, such as [GET, POST]')).min(1).optional().describe('Default: all.'),
  stripPrefix: boolean.optional().describe('Sends the service only what follows path. Default false.'),
  service: text('the name of one of the services'),
  cors: cors.optional().describe('Lets pages on other origins use the route, also in an outage.'),
  stale: either(duration, stale).optional().describe('In an outage, a GET gets its last good answer, up to this age.'),
  fallback: fallback.optional().describe('The answer in an outage.'),
  backlog: either(boolean, backlog).optional().describe('Stores the writes that the service cannot take.'),
});

export type RouteConfig = z.output<typeof route>;
