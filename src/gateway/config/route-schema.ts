// The shape of a route in recloser.yaml.
import { METHODS } from 'node:http';
import { z } from 'zod';
import { PATH_PREFIX } from '../router.js';
import { SCHEME_NAMES } from '../verify/schemes.js';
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

const fixedAnswer = section({
  status: number,
  headers: z.record(headerName, headerValue, wanting('a mapping of names to values')),
  json: z.unknown(),
  body: z.string(wanting('text, or use json')),
}).partial();

const backlog = section({
  name: text('a name').describe("Stands for the route's path in the backlog's name."),
  keyHeader: text("a header's name", TOKEN).describe('Requests with one value of this header keep their order.'),
  when: z
    .enum(['always', 'first', 'prefer-async'], wanting('always, first or prefer-async'))
    .describe(
      'With first, each write is stored and answered at once. With prefer-async, only requests that carry Prefer: respond-async are stored.',
    ),
  idHeader: text("a header's name", TOKEN).describe("Has the sender's own id. A repeat is not delivered again."),
  order: z
    .enum(['path', 'all', 'none'], wanting('path, all or none'))
    .describe('Which writes keep their order. Default path: the PUTs, PATCHes and DELETEs to one path.'),
  answer: fixedAnswer.describe('What a stored write gets in place of the 202. Its status is 200 by default.'),
  maxBody: field.bodySize.describe('A larger body gets 413. Unset by default: a body over 10MiB is then never stored.'),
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

const verify = section({
  scheme: z.enum(SCHEME_NAMES, wanting('stripe, standard-webhooks or hmac')),
  secret: oneOrMore(field.valueSource, "the sender's signing secret").describe(
    'Text, { env: NAME } or { file: PATH }. While it changes, a list of them.',
  ),
  header: text("a header's name", TOKEN).optional().describe('For hmac: the header that has the signature.'),
  prefix: headerValue.optional().describe('For hmac: what comes before the signature, such as sha256=.'),
  encoding: z.enum(['hex', 'base64'], wanting('hex or base64')).optional().describe('For hmac. Default hex.'),
});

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
  path: text('a prefix such as /orders, with no wildcard, :parameter, query or ..', PATH_PREFIX),
  methods: z.array(method, wanting('a list, such as [GET, POST]')).min(1).optional().describe('Default: all.'),
  stripPrefix: boolean.optional().describe('Sends the service only what follows path. Default false.'),
  service: text('the name of one of the services'),
  timeout: field.timeout.optional().describe("Replaces the service's timeout for this route, in replays too."),
  cors: cors.optional().describe('Lets pages on other origins use the route, also in an outage.'),
  stale: either(duration, stale).optional().describe('In an outage, a GET gets its last good answer, up to this age.'),
  verify: verify.optional().describe('Refuses a request without a good signature, with 401.'),
  fallback: fixedAnswer.optional().describe('The answer in an outage.'),
  backlog: either(boolean, backlog).optional().describe('Stores the writes that the service cannot take.'),
});

export type RouteConfig = z.output<typeof route>;
