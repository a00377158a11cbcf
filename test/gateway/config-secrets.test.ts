import { expect, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { configFile } from '../support/config.js';

const KEY = 'SECRET/3q2+7wZ0mXb1Lk9vT4yHn8sPd6uJc5fGa0oE=';
const OTHER = KEY.replace('3q2', 'r81');
const REST = 'services: { shop: { url: "http://127.0.0.1:3000" } }\nroutes: [{ path: /, service: shop }]';
const load = (line, env = {}) => loadConfig(configFile(`${line}\n${REST}`), env);

test.each([
  [KEY, {}],
  [`[ ${KEY.slice(0, -1).replace('/', '_').replace('+', '-')} ]`, {}],
  [`["\${KEY}"]`, { KEY: `${KEY}\n` }],
])('keys: %s gives the 32 bytes, on the default store', (keys, env) => {
  const { backlogKeys, backlogStore } = load(`backlogStore: { keys: ${keys} }`, env);
  expect(backlogKeys).toEqual([Buffer.from(KEY, 'base64')]);
  expect(backlogStore.target).toMatch(/recloser\.yaml\.backlog\.db$/);
});

test.each([
  ['backlogStore: { keys: [SECRET] }', 'backlogStore.keys[0] is not valid; give 32 random bytes in base64'],
  [`backlogStore: { keys: [SECRET${'ab'.repeat(29)}] }`, 'give 32 random bytes'],
  [`backlogStore: { keys: [${'A'.repeat(43)}=] }`, 'give 32 random bytes'],
  ['backlogStore: { keys: [] }', 'give at least one key'],
  ['backlogStore: { keys: }', 'backlogStore.keys is empty'],
  [`backlogStore: { keys: [${KEY}, ${KEY}] }`, 'backlogStore.keys[1] repeats an earlier key'],
  [`backlogStore: { keys: ${KEY}, ${OTHER} }`, 'backlogStore has a value without a key'],
  [`backlogStore: { keys: { ${KEY} } }`, 'has a value without a key'],
  [`backlogStore: { keys: "${KEY},${OTHER}" }`, 'give 32 random bytes'],
  [`backlogStore: { keys: ["${KEY}" "${OTHER}"] }`, 'is not valid YAML'],
  [`backlogStore: { key: ${KEY} }`, 'did you mean keys?'],
  ['admin: { listen: 9090, token:SECRET }', 'admin has a value without a key'],
  ['admin: { listen: 9090, token: *SECRET }', 'put it in quotes'],
  ['admin: { listen: 9090, token: a, readToken: !SECRET }', 'put it in quotes'],
  ['admin: { listen: 9090, token: a, readToken: SECRETé }', 'give one line of ASCII text'],
  ['admin: { listen: 9090, token: SECRET, readToken: SECRET }', 'is the same as the admin token'],
  ['admin: { listen: 9090, readToken: SECRET }', 'readToken needs a token beside it'],
  ['accessLog: { fields: [SECRET] }', 'give path or client'],
])('%s is refused, and not quoted', (line, problem) => {
  expect(() => load(line)).toThrow(problem);
  expect(() => load(line)).not.toThrow('SECRET');
});
