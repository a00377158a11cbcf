// The shape of recloser.yaml. The ranges of the library's options are the library's to check.
import { METHODS } from 'node:http';
import { z } from 'zod';
import * as field from './fields.js';
import { boolean, duration, either, number, oneOrMore, scalar, section, text, wanting } from './fields.js';
import { readHost, readOrigin, ValueError } from './values.js';

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const OURS_TO_SET = /^(connection|content-length|expect|keep-alive|te|trailer|transfer-encoding|upgrade)$/i;
const CREDENTIALS = /^(authorization|cookie|proxy-authorization)$/;

const file = text("a file's path");
const headerValue = text('one line of ASCII text', /^[\t -~]+$/);
const headerName = z
  .string()
  .regex(TOKEN, "is not a header's name; use letters, digits and hyphens")
  .refine((name) => !OURS_TO_SET.test(name), 'is set by the gateway for each message; remove it');

const method = scalar(
  (typed) => {
    if (METHODS.includes(typed.toUpperCase())) return typed.toUpperCase();
    throw new ValueError('give an HTTP method, such as GET or POST');
  },
  { type: 'string' },
);

const backoff = either(
  duration,
  section({ initial: duration, factor: number, max: duration, jitter: number }).partial(),
);
const rate = { ratio: number, minCalls: number, window: duration.optional(), lastCalls: number.optional() };
const concurrency = scalar(
  (typed) => (typed === 'auto' ? typed : field.readNumber(typed)),
  { type: 'integer' },
  { const: 'auto' },
);

const quota = section({
  calls: number.optional(),
  cost: number.optional().describe('In place of calls. Each request costs 1.'),
  per: duration,
  shared: boolean.optional().describe('Makes the quota one for all gateways on the store. Default false.'),
});

const circuit = section({
  timeout: field.timeout.describe("The longest wait for an answer's headers. Default 10s."),
  trip: section({
    consecutive: number,
    count: section({ failures: number, window: duration }),
    rate: section(rate),
    slow: section({ slowerThan: duration, ...rate }),
  })
    .partial()
    .describe('When the circuit opens. Replaces the default rules.'),
  refuseOperations: boolean.describe('Refuses one endpoint that fails while the others work. Default true.'),
  cooldown: backoff.describe('How long the circuit stays open before it probes.'),
  probes: section({ calls: number, concurrency: number, successRatio: number }).partial(),
  ramp: boolean.describe('Lets traffic back by steps after an outage. Default true.'),
  limit: section({
    concurrency,
    waiting: number,
    start: number.describe('The calls at once with which a replay begins, while nothing is known of the service.'),
    rate: oneOrMore(quota, 'a rule, such as { calls: 60, per: 1m }').describe('A quota, or a list of them.'),
  }).partial(),
  retry: section({ attempts: number, backoff, budget: number }).partial().describe('For idempotent requests only.'),
  hedge: boolean.describe(
    'Sends a GET or HEAD again if it is slower than most, for at most 5% of them. Default false.',
  ),
  failureStatuses: z.array(number, wanting('a list, such as [502, 503, 504]')),
}).partial();

const URL_WANTED = "the service's URL, such as http://127.0.0.1:4000";
const urls = oneOrMore(text(URL_WANTED), URL_WANTED);

const service = section({
  url: urls.describe('One URL, or a list of hosts. A name with several addresses is several hosts.'),
  standby: urls.optional().describe('Hosts that serve only while none of those in url can.'),
  ...circuit.shape,
  healthCheck: section({ path: text('a percent-encoded path, such as /health', /^\/[!-~]*$/) })
    .optional()
    .describe("A GET, from the root of the service's host, that must give 2xx before a request is risked as a probe."),
  headers: z
    .record(
      headerName,
      either(headerValue, section({ env: text("a variable's name", /^\w+$/), file }).partial()),
      wanting('a mapping of names to values'),
    )
    .optional()
    .describe('Added at delivery, and never stored.'),
  tls: section({ ca: file, cert: file, key: file }).partial().optional().describe('PEM files.'),
});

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

const route = section({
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

const serviceName = z.string().regex(/^[^\s:/]+$/, "is not a service's name; leave out spaces, colons and slashes");

const listen = either(
  field.address,
  section({
    address: field.address,
    tls: section({ cert: file, key: file }).optional().describe('PEM files. With them, the port speaks only HTTPS.'),
  }),
);

const DAY = 86_400_000;

const count = scalar(
  (typed) => {
    const value = field.readNumber(typed);
    if (Number.isSafeInteger(value) && value > 0) return value;
    throw new ValueError('give a whole number above zero, such as 1000');
  },
  { type: 'integer', minimum: 1 },
);

/** Node's timers overflow after 24 days, and then fire at once. */
const wait = duration.refine((milliseconds) => milliseconds <= DAY, 'is too long; give a time up to 1d');

const limits = section({
  connections: count.describe('Connections from clients. Default 16384, or as many as the file descriptors allow.'),
  streams: count.describe("One service's WebSockets and answers that are still streaming. Default 4096."),
  bodies: field.size.describe('The bodies of writes on backlog routes that are in memory at once. Default 256MiB.'),
  staleCache: field.size.describe('All stale answers together. Default 128MiB.'),
  headersTimeout: wait.describe("The longest wait for a request's headers. Default 30s."),
  idleTimeout: wait.describe('How long a body or a WebSocket may stand still. Default 5m.'),
}).partial();

const stopTime = field.durationOrZero.refine((time) => time <= DAY, 'is too long; give at most 1d');

export const configSchema = section({
  listen: listen.optional().describe('Where clients connect. Default 127.0.0.1:8080.'),
  trustedProxies: z
    .array(field.subnet, wanting('a list, such as [10.0.0.0/8]'))
    .optional()
    .describe(
      'The peers whose X-Forwarded-Proto and X-Forwarded-Host are passed on. Default: private ones, for Proto.',
    ),
  admin: either(field.address, section({ listen, token: headerValue.optional() }))
    .optional()
    .describe('Where the dashboard, the admin API and the metrics are. Off unless given.'),
  accessLog: boolean.optional().describe('Logs a line of JSON for each request. Off by default.'),
  shutdown: section({
    delay: stopTime.describe('How long it goes on serving after it turns unready. Default 0, or 5s under Kubernetes.'),
    timeout: stopTime.describe('How long requests and replays then get to finish. Default 15s.'),
  })
    .partial()
    .optional(),
  store: text("a store's URL").optional().describe('Shares the circuits with other gateways.'),
  backlogStore: text("a store's URL").optional().describe('Default: a SQLite file in .recloser, named for this file.'),
  limits: limits.optional().describe('What the gateway may take of its machine.'),
  services: z.record(serviceName, service, wanting('a mapping of names to services, each with a url')),
  routes: z.array(route, wanting('a list of routes, each with a path and a service')).min(1),
});

export type Config = z.output<typeof configSchema>;
export type ListenConfig = z.output<typeof listen>;
export type ServiceConfig = z.output<typeof service>;
export type RouteConfig = z.output<typeof route>;

/** The JSON Schema that editors check a file by. */
export function jsonSchema(): object {
  return { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7', reused: 'ref' }), title: 'recloser.yaml' };
}
