// The shape of a service in recloser.yaml.
import { z } from 'zod';
import * as field from './fields.js';
import {
  boolean,
  duration,
  either,
  file,
  headerName,
  number,
  oneOrMore,
  scalar,
  section,
  text,
  wanting,
} from './fields.js';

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

export const service = section({
  url: urls.describe('One URL, or a list of hosts. A name with several addresses is several hosts.'),
  standby: urls.optional().describe('Hosts that serve only while none of those in url can.'),
  ...circuit.shape,
  healthCheck: section({
    path: text('a percent-encoded path, such as /health', /^\/[!-~]*$/),
    every: duration
      .refine((time) => time >= 100 && time <= 3_600_000, 'is out of range; give from 100ms to 1h, such as 5s')
      .optional()
      .describe('Also checks each host at this interval, and gives no calls to one that is not ready, unless none is.'),
  })
    .optional()
    .describe("A GET, from the root of the service's host, that must give 2xx before a request is risked as a probe."),
  preserveHost: boolean.optional().describe("Sends the client's Host. The TLS name is still the URL's. Default false."),
  forwardedHeaders: boolean
    .optional()
    .describe('With false, the service gets no X-Forwarded-*, Forwarded, Via or X-Real-IP. Default true.'),
  headers: z
    .record(headerName, field.valueSource, wanting('a mapping of names to values'))
    .optional()
    .describe('Added at delivery, and never stored.'),
  tls: section({ ca: file, cert: file, key: file }).partial().optional().describe('PEM files.'),
});

export type ServiceConfig = z.output<typeof service>;
