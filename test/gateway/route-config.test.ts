import { expect, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { configFile } from '../support/config.js';

function planned(...routes) {
  const services = 'services: { a: { url: "http://127.0.0.1:1" }, b: { url: "http://127.0.0.1:2" } }';
  const lines = routes.map((route) => `  - { ${route}${route.includes('service') ? '' : ', service: a'} }`);
  return loadConfig(configFile([services, 'routes:', ...lines].join('\n')), {}).routes;
}

test.each([
  ['HTTPS://Shop.Test:443/', 'https://shop.test'],
  ['http://localhost:5173', 'http://localhost:5173'],
  ['https://*.Bücher.test', 'https://*.xn--bcher-kva.test'],
  ['capacitor://localhost', 'capacitor://localhost'],
  ['http://[::1]:80', 'http://[::1]'],
])('the origin %s is read as %s', (typed, origin) => {
  expect(planned(`path: /, cors: { origins: "${typed}" }`)[0].cors.origins).toEqual([origin]);
});

test.each([
  'shop.test',
  'localhost:5173',
  'https://shop.test/app',
  'https://a@shop.test',
  'https://*',
  'https://a*.test',
  'null',
])('the origin %s is refused', (typed) => {
  expect(() => planned(`path: /, cors: { origins: ["${typed}"] }`)).toThrow('origins[0] is not valid; give a scheme');
});

test.each(['https://shop.test', 'shop.test:8080', 'shop.test/a', '*', 'a.*.test', '*shop.test', 'a..test'])(
  'the host %s is refused',
  (typed) => {
    expect(() => planned(`path: /, host: "${typed}"`)).toThrow('routes[0].host is not valid; give a name');
  },
);

test.each([
  [['path: /, cors: { origins: "*", credentials: true }'], 'routes[0].cors.credentials cannot go with'],
  [['path: /, cors: true'], 'routes[0].cors is not valid; give a mapping with origins'],
  [['path: /, stripPrefix: true'], 'routes[0].stripPrefix has nothing to strip'],
  [['host: a.test, path: /a', 'host: A.test., path: /a/'], 'routes[1].path is also that of routes[0]'],
  [['host: a.test, path: /a, backlog: true', 'host: b.test, path: /'], 'routes[0].backlog could replay a PUT after'],
  [['path: /a, backlog: true', 'path: /v1, stripPrefix: true'], 'after a newer PUT that went through routes[1]'],
  [
    ['path: /v1, stripPrefix: true, backlog: true', 'path: /v2, stripPrefix: true, backlog: true'],
    'give both a backlog with the same name',
  ],
])('the routes %j are refused', (routes, mistake) => {
  expect(() => planned(...routes)).toThrow(mistake);
});

test.each([
  [
    ['host: a.test, path: /a, backlog: true', 'host: b.test, path: /a, backlog: true'],
    ['a:/a', 'a:/a'],
  ],
  [
    ['host: a.test, path: /a, backlog: true', 'host: b.test, path: /a, service: b'],
    ['a:/a', undefined],
  ],
  [
    ['host: a.test, path: /a, backlog: true', 'host: a.test, path: /'],
    ['a:/a', undefined],
  ],
  [
    ['path: /v1, stripPrefix: true, methods: [POST], backlog: true', 'path: /'],
    ['a:/v1', undefined],
  ],
])('the routes %j have the backlogs %j', (routes, names) => {
  expect(planned(...routes).map(({ backlog }) => backlog?.name)).toEqual(names);
});

test.each(['Connection', 'te', 'expect', 'via', 'X-Forwarded-For', 'x-forwarded-prefix', 'recloser-queued-at'])(
  'the keyHeader %s, which the gateway removes or rewrites, is refused',
  (name) => {
    const route = `path: /a, stripPrefix: true, backlog: { keyHeader: ${name} }`;
    expect(() => planned(route)).toThrow('routes[0].backlog.keyHeader is a header that the gateway removes');
  },
);

test("a backlog's maxGap is a duration", () => {
  expect(planned('path: /, backlog: { maxGap: 2m }')[0].backlog.maxGap).toBe(120_000);
  expect(() => planned('path: /, backlog: { maxGap: 5 }')).toThrow('routes[0].backlog.maxGap');
});

test("a backlog's keepDead is a duration", () => {
  expect(planned('path: /, backlog: { keepDead: 14d }')[0].backlog.keepDead).toBe(14 * 86_400_000);
  expect(() => planned('path: /, backlog: { keepDead: 5 }')).toThrow('routes[0].backlog.keepDead');
});
