// The shape of recloser.yaml. The ranges of the library's options are the library's to check.
import { z } from 'zod';
import * as field from './fields.js';
import { boolean, duration, either, file, headerValue, oneOrMore, scalar, section, text, wanting } from './fields.js';
import { route } from './route-schema.js';
import { service } from './service-schema.js';
import { readKey, ValueError } from './values.js';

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

const admin = section({
  listen,
  token: headerValue.optional().describe('Allows everything. Default RECLOSER_ADMIN_TOKEN.'),
  readToken: headerValue.optional().describe('Reads the metrics, the circuits and the counts, and no entry.'),
});

const accessLog = section({
  fields: z
    .array(z.enum(['path', 'client'], wanting('path or client')), wanting('a list, such as [path, client]'))
    .describe('What a line also has. They are left out by default, since they may be secret or personal.'),
});

const storeUrl = text("a store's URL");

const backlogStore = section({
  url: storeUrl.optional(),
  keys: oneOrMore(scalar(readKey, { type: 'string' }), 'at least one key')
    .optional()
    .describe('32 bytes each, in base64. The first encrypts what is stored, and any of them decrypts.'),
});

export const configSchema = section({
  listen: listen.optional().describe('Where clients connect. Default 127.0.0.1:8080.'),
  trustedProxies: z
    .array(field.subnet, wanting('a list, such as [10.0.0.0/8]'))
    .optional()
    .describe(
      'The peers whose X-Forwarded-Proto and X-Forwarded-Host are passed on. Default: private ones, for Proto.',
    ),
  admin: either(field.address, admin)
    .optional()
    .describe('Where the dashboard, the admin API and the metrics are. Off unless given.'),
  accessLog: either(boolean, accessLog).optional().describe('Logs a line of JSON for each request. Off by default.'),
  shutdown: section({
    delay: stopTime.describe('How long it goes on serving after it turns unready. Default 0, or 5s under Kubernetes.'),
    timeout: stopTime.describe('How long requests and replays then get to finish. Default 15s.'),
  })
    .partial()
    .optional(),
  store: storeUrl.optional().describe('Shares the circuits with other gateways.'),
  backlogStore: either(storeUrl, backlogStore)
    .optional()
    .describe('Default: a SQLite file in .recloser, named for this file.'),
  limits: limits.optional().describe('What the gateway may take of its machine.'),
  services: z.record(serviceName, service, wanting('a mapping of names to services, each with a url')),
  routes: z.array(route, wanting('a list of routes, each with a path and a service')).min(1),
});

export type Config = z.output<typeof configSchema>;
export type ListenConfig = z.output<typeof listen>;

/** The JSON Schema that editors check a file by. */
export function jsonSchema(): object {
  return { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7', reused: 'ref' }), title: 'recloser.yaml' };
}
