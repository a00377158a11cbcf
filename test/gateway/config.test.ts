// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own variables
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { jsonSchema } from '../../dist/gateway/config/schema.js';
import { configFile } from '../support/config.js';

const example = readFileSync('examples/gateway/recloser.yaml', 'utf8');

/** A config whose line 4 is `service`, line 8 `route` and line 9 `rest`. */
function config({ service = '', route = '', rest = '' }) {
  return `services:
  orders:
    url: https://127.0.0.1:4000
    ${service}
routes:
  - path: /orders
    service: orders
    ${route}
${rest}`;
}

function mistakesIn(text, env = {}) {
  const file = configFile(text, { 'notes.txt': 'a\nsecret' });
  try {
    loadConfig(file, env);
    return 'none';
  } catch (error) {
    return error.message.replaceAll(file, '');
  }
}

test.each([
  [{ service: 'timeout: 2000' }, ':4: services.orders.timeout is not valid; give a time above zero with its unit'],
  [{ service: 'timout: 2s' }, ':4: services.orders.timout is not an option; did you mean timeout?'],
  [{ service: 'cooldown: { max: 5 }' }, ':4: services.orders.cooldown.max is not valid; give a time'],
  [
    { service: 'cooldown: { inital: 5s }' },
    ':4: services.orders.cooldown.inital is not an option; did you mean initial?',
  ],
  [
    { service: 'trip: { rate: { ratio: 50, minCalls: 5, window: 9s } }' },
    ':4: services.orders.trip.rate.ratio is 50; give a fraction',
  ],
  [{ service: 'failureStatuses:\n      - 502\n      - 5030' }, ':6: services.orders.failureStatuses[1] is 5030'],
  [{ service: 'url: http://ann:secret@127.0.0.1' }, ':4: the file has this key twice'],
  [{ service: 'headers: { a: "${TOKEN}" }' }, ':4: services.orders.headers.a needs the environment variable TOKEN'],
  [{ service: 'headers: { a: { env: secret } }' }, ':4: services.orders.headers.a.env names a variable that is empty'],
  [
    { service: 'headers: { a: { file: notes.txt } }' },
    ':4: services.orders.headers.a.file cannot be used: it does not hold one line',
  ],
  [{ service: 'headers: { a: "secret\\n" }' }, ':4: services.orders.headers.a is not valid'],
  [{ service: 'headers: { a: !secret }' }, ':4: the file has a value that starts with !'],
  [{ service: 'headers: { a: *secret }' }, ':4: services.orders.headers.a starts with *'],
  [{ service: 'headers: { Content-Length: 1 }' }, ':4: services.orders.headers.Content-Length is set by the gateway'],
  [{ service: 'tls: { ca: secret.pem }' }, ':4: services.orders.tls.ca cannot be used: there is no such file'],
  [{ service: 'tls: { ca: notes.txt }' }, ':4: services.orders.tls.ca holds no certificate'],
  [{ route: 'fallback: { json: { "${secret}": 1 } }' }, ':8: routes[0].fallback.json has a ${…} in a key'],
  [{ route: 'methods: [GTE]' }, ':8: routes[0].methods[0] is not valid; give an HTTP method'],
  [{ route: 'stale:' }, ':8: routes[0].stale is empty'],
  [{ route: 'stale: { ignoreHeaders: [a] }' }, ':8: routes[0].stale.maxAge is missing'],
  [{ route: 'stale: { maxAge: 1m, ignoreHeaders: a }' }, ':8: routes[0].stale.ignoreHeaders is not valid; give a list'],
  [{ route: 'stale: { maxAge: 1m, ignoreHeaders: [x-*] }' }, "ignoreHeaders[0] is not valid; give a header's whole"],
  [{ route: 'stale: { maxAge: 1m, ignoreHeaders: [a, Cookie] }' }, 'ignoreHeaders[1] is not valid; remove it'],
  [{ route: 'stale: { maxAge: 1m, ignoreHeaders: [authorization] }' }, 'ignoreHeaders[0] is not valid; remove it'],
  [{ route: 'fallback: { json: &a { b: [*a] } }' }, ':8: the file has a value that contains itself'],
  [{ route: 'fallback: { json: { a: .inf } }' }, ':8: routes[0].fallback.json has .inf or .nan'],
  [{ route: 'fallback: { json: [!!binary aGk=] }' }, ':8: routes[0].fallback.json has a !!set, !!omap or !!binary'],
  [{ route: 'fallback: { json: !!set { a } }' }, ':8: routes[0].fallback.json has a !!set'],
  [{ route: 'fallback: { status: 204, json: [] }' }, ':8: routes[0].fallback.json cannot be sent with the status 204'],
  [{ route: 'fallback: { status: 304, body: a }' }, ':8: routes[0].fallback.body cannot be sent with the status 304'],
  [{ route: 'fallback: { headers: { a: "b\\nc" } }' }, ':8: routes[0].fallback.headers.a is not valid'],
  [{ rest: 'trustedProxies: 10.0.0.0/8' }, ':9: trustedProxies is not valid; give a list'],
  [{ rest: 'trustedProxies: [10.0.0.0/33]' }, ':9: trustedProxies[0] is not valid; give an IP address or a CIDR'],
  [{ rest: 'trustedProxies: ["::1", balancer]' }, ':9: trustedProxies[1] is not valid; give an IP address'],
  [{ route: 'backlog: { maxBytes: 1000 }' }, ':8: routes[0].backlog.maxBytes is not valid; give a size'],
  [{ route: 'backlog: { deliveredStatuses: 303 }' }, 'backlog.deliveredStatuses is not valid; give a list'],
  [{ route: 'backlog: { deliveredStatuses: [303, 99] }' }, ':8: routes[0].backlog.deliveredStatuses[1] is 99'],
  [{ route: 'backlog: { maxEntries: 0 }' }, ':8: routes[0].backlog.maxEntries is 0'],
  [{ route: 'backlog: { resend: false }' }, ':8: routes[0].backlog.resend is false'],
  [{ route: 'fallback: {}\n    backlog: true' }, ':8: routes[0].fallback cannot go with a backlog'],
  [{ route: 'fallback: { status: 99 }' }, ':8: routes[0].fallback.status is not valid'],
  [{ rest: '  - { path: /a, service: order }' }, ':9: routes[1].service names no service; did you mean orders?'],
  [{ rest: '  - { path: /a }' }, ':9: routes[1].service is missing'],
  [{ rest: '  - { path: /a/*, service: orders }' }, ':9: routes[1].path is not valid; give a prefix'],
  [{ rest: '  - { path: /orders/, service: orders }' }, ':9: routes[1].path is also that of routes[0]'],
  [
    { rest: '  - { path: /orders/a, methods: [PUT], service: orders, backlog: true }' },
    ':9: routes[1].backlog could replay a PUT after a newer PATCH',
  ],
  [{ rest: 'backlogStore: redis://:secret@127.0.0.1' }, ':9: backlogStore cannot be Redis'],
  [{ rest: 'admin: 0.0.0.0:9090' }, ':9: admin is not guarded'],
  [{ rest: 'listen:\u00A080' }, ':9: the file has a no-break space'],
  [{ rest: '```' }, ':9: the file has a Markdown fence'],
  [{ rest: '\tlisten: 80' }, ':9: the file is indented with a tab'],
])('%j is reported with its line, its path and the way out, and no secret', (parts, expected) => {
  const message = mistakesIn(config(parts));

  expect(message).toContain(expected);
  expect(message).not.toMatch(/secret|\n/);
});

test.each([
  ['10m', undefined],
  ['{ maxAge: 10m }', undefined],
  ['{ maxAge: 10m, ignoreHeaders: [X-Attempt] }', ['x-attempt']],
])('stale: %s gives the route its age and its ignored headers', (value, staleIgnoreHeaders) => {
  const plan = loadConfig(configFile(config({ route: `stale: ${value}` })), {});

  expect(plan.routes[0]).toMatchObject({ stale: 600_000, staleIgnoreHeaders });
});

test("a fallback's json may use one anchor twice", () => {
  expect(mistakesIn(config({ route: 'fallback: { json: [&a { b: 1 }, *a] }' }))).toBe('none');
});

test('several mistakes are reported at once, in the order of the file', () => {
  const message = mistakesIn(config({ service: 'timeout: 1', route: 'stael: 1m', rest: 'listen: nowhere' }));

  expect(message.match(/^:\d+/gm)).toEqual([':4', ':8', ':9']);
});

test('a file saved on Windows, with methods in lower case, means the same', () => {
  const windows = `\uFEFF${example.replaceAll('\n', '\r\n').replace(/GET|POST/g, (method) => method.toLowerCase())}`;

  const [clean, saved] = [example, windows].map((text) => loadConfig(configFile(text), {}));

  expect({ ...saved, backlogStore: undefined }).toEqual({ ...clean, backlogStore: undefined });
  expect(mistakesIn(example.replaceAll('\n', '\r'))).toBe('none');
  expect(mistakesIn(Buffer.from(windows, 'utf16le'))).toContain('is not UTF-8');
});

test('a variable gives a value of any kind, anywhere, and never structure', () => {
  const service = 'trip: { consecutive: ${N} }\n    headers: { a: ${A}, b: 1.10, c: "$${A}", d: ${D:-x} } # ${UNSET}';

  const plan = loadConfig(configFile(config({ service })), { N: '7', A: '007 }, #: "$&' });

  expect(plan.services[0].trip).toEqual({ consecutive: 7 });
  expect(plan.services[0].headers).toEqual({ a: '007 }, #: "$&', b: '1.10', c: '${A}', d: 'x' });
});

test('a header stays as typed, whatever it or its service is named', () => {
  const text = config({ service: 'headers: { a: 1.10, json: 007 }' }).replaceAll('orders', 'json');

  expect(loadConfig(configFile(text), {}).services[0].headers).toEqual({ a: '1.10', json: '007' });
});

test("paths start from the config's folder", () => {
  const file = configFile(config({ rest: 'store: sqlite:state.db' }));

  const { store, backlogStore } = loadConfig(file, {});

  expect(store.target).toBe(join(dirname(file), 'state.db'));
  expect(backlogStore.target).toBe(join(dirname(file), '.recloser/recloser.yaml.backlog.db'));
});

test("two configs in one folder do not share a backlog's file, so neither replays the other's requests", () => {
  const file = configFile(config({}), { 'staging.yaml': config({}) });
  const staging = join(dirname(file), 'staging.yaml');

  expect(loadConfig(staging, {}).backlogStore.target).not.toBe(loadConfig(file, {}).backlogStore.target);
});

test("a backlog for a URL from a variable has no default file, so no deployment replays another's requests", () => {
  const services = 'services:\n  a: &a { url: "http://${HOST}" }\n  b: *a\n  c: { url: http://127.0.0.1 }';
  const mistakes = (route, rest = '') =>
    mistakesIn(`${services}\nroutes: [{ path: /, ${route} }]\n${rest}`, { HOST: 'staging' });

  expect(mistakes('service: a, backlog: true')).toMatch(/^:2: services.a.url has a variable.* give backlogStore/);
  expect(mistakes('service: b, backlog: true')).toContain('sqlite:.recloser/recloser.yaml.backlog.db');
  expect(mistakes('service: a, backlog: true', 'backlogStore: sqlite:${HOST}.db')).toBe('none');
  expect(mistakes('service: a')).toBe('none');
  expect(mistakes('service: c, backlog: true')).toBe('none');
});

test('the admin token comes from the file, or else from the environment', () => {
  const tokenOf = (rest) => loadConfig(configFile(config({ rest })), { RECLOSER_ADMIN_TOKEN: 'outer' }).admin.token;

  expect(['admin: 9090', 'admin: { listen: 9090, token: 0123 }'].map(tokenOf)).toEqual(['outer', '0123']);
});

test('the JSON Schema is current; `npm run schema` writes it', () => {
  expect(JSON.parse(readFileSync('recloser.schema.json', 'utf8'))).toEqual(jsonSchema());
});

test('every config in the docs is valid', () => {
  const pages = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)].filter((p) => p.endsWith('.md'));
  const blocks = pages.flatMap((page) => [...readFileSync(page, 'utf8').matchAll(/^```yaml\n(.*?)^```$/gms)]);
  const configs = blocks.map(([, text]) => text).filter((text) => /^routes:/m.test(text));

  expect(configs.length).toBeGreaterThan(0);
  for (const text of configs) {
    // A page may show routes alone.
    const names = new Set(text.match(/(?<=service: )[\w-]+/g));
    const services = `services: { ${[...names].map((name) => `${name}: { url: "http://127.0.0.1" }`)} }\n`;
    const whole = /^services:/m.test(text) ? text : services + text;
    expect(
      mistakesIn(whole, {
        STRIPE_SECRET: 'c',
        GITHUB_SECRET: 'd',
        ORDERS_TOKEN: 'a',
        RECLOSER_ADMIN_TOKEN: 'b',
        SCRAPE_TOKEN: 'e',
        BACKLOG_KEY: 'q2b7wZ0mXb1Lk9vT4yHn8sPd6uJc5fGa0oE3rN+x/8M=',
      }),
      text,
    ).toBe('none');
  }
});
