import { expect, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { configFile } from '../support/config.js';

function planned(...routes) {
  const lines = routes.map((route) => `  - { path: /hooks, service: app, ${route} }`);
  const text = ['services: { app: { url: "http://127.0.0.1:1" } }', 'routes:', ...lines].join('\n');
  return loadConfig(configFile(text, { secret: 'from-file\n' }), { SECRET: 'from-env\n', BAD: 'hunter2!' }).routes[0];
}

function refusalOf(...routes) {
  try {
    planned(...routes);
  } catch (error) {
    return error.message;
  }
}

test('secrets are read as they were typed, from text, a variable or a file', () => {
  const secrets = '[007, 1.10, true, 123456789012345678901234, { env: SECRET }, { file: secret }]';
  expect(planned(`verify: { scheme: hmac, header: x-mac, prefix: 01, secret: ${secrets} }`).verify).toMatchObject({
    prefix: '01',
    secrets: ['007', '1.10', 'true', '123456789012345678901234', 'from-env', { value: 'from-file' }],
  });
  expect(planned('verify: { scheme: stripe, secret: 1e3 }').verify.secrets).toEqual(['1e3']);
});

test('routes that share a backlog need one timeout', () => {
  const routes = (timeout) => [
    'methods: [POST], timeout: 1m, backlog: true',
    `methods: [PUT], ${timeout} backlog: true`,
  ];
  expect(planned(...routes('timeout: 60s,')).timeout).toBe(60_000);
  expect(refusalOf(...routes(''))).toContain('routes[1].backlog is shared with routes[0], whose timeout differs');
});

test("an answer's JSON keeps its numbers, whatever their keys", () => {
  expect(planned('backlog: { answer: { json: { name: 1, secret: 2 } } }').backlog.answer.json).toEqual({
    name: 1,
    secret: 2,
  });
});

test.each([
  ['verify: { scheme: github, secret: hunter2 }', 'verify.scheme is not valid; give stripe, standard-webhooks or hmac'],
  ['verify: { scheme: stripe }', 'verify.secret is missing'],
  ['verify: { scheme: stripe, secret: "" }', 'verify.secret is empty'],
  ['verify: { scheme: stripe, secret: [] }', 'verify.secret is empty'],
  ['verify: { scheme: stripe, secret: "hunter2 " }', 'verify.secret cannot be used: it starts or ends with a space'],
  ['verify: { scheme: stripe, secret: sk_live_hunter2 }', 'verify.secret cannot be used: it is an API key'],
  ['verify: { scheme: stripe, secret: { env: UNSET } }', 'verify.secret.env names a variable that is empty or not set'],
  [
    'verify: { scheme: stripe, secret: [a, { file: hunter2 }] }',
    'verify.secret[1].file cannot be used: there is no such',
  ],
  ['verify: { scheme: stripe, secret: hunter2, header: x-mac }', 'verify.header is only for the scheme hmac'],
  ['verify: { scheme: standard-webhooks, secret: whsec_ }', 'verify.secret cannot be used: it is not base64'],
  [
    'verify: { scheme: standard-webhooks, secret: [YWJj, { env: BAD }] }',
    'verify.secret[1] cannot be used: it is not base64',
  ],
  ['verify: { scheme: hmac, secret: hunter2 }', 'verify.header is missing'],
  ['verify: { scheme: hmac, secret: hunter2, header: Via }', 'verify.header is a header that the gateway removes'],
  ['backlog: { idHeader: x-id }', 'backlog.idHeader needs when: first'],
  ['backlog: { when: first, idHeader: Host }', 'backlog.idHeader is a header that the gateway removes'],
  ['backlog: { when: first, idHeader: x-id, keepResults: 0 }', 'backlog.idHeader cannot go with keepResults: 0'],
  [
    'verify: { scheme: stripe, secret: hunter2 }, backlog: { when: first, idHeader: Stripe-Signature }',
    'backlog.idHeader is part of the signature',
  ],
  ['backlog: { order: all, keyHeader: x-id }', 'backlog.order cannot go with keyHeader'],
  ['backlog: { order: true }', 'backlog.order is not valid; give path, all or none'],
  ['backlog: { answer: { status: 503 } }', 'backlog.answer.status would not tell a client that its write is safe'],
  ['backlog: { answer: { status: 204, body: ok } }', 'backlog.answer.body cannot be sent with the status 204'],
])('%s is refused', (route, problem) => {
  expect(refusalOf(route)).toContain(`:3: routes[0].${problem}`);
  expect(refusalOf(route)).not.toContain('hunter2');
});

test('a backlog that keeps no order may be passed by the writes of another route', () => {
  expect(refusalOf('methods: [PUT], backlog: true', 'methods: [DELETE]')).toContain('could replay a PUT after');
  expect(refusalOf('methods: [PUT], backlog: { order: none }', 'methods: [DELETE]')).toBeUndefined();
});
