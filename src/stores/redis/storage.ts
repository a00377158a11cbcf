import type { FleetStorage, Reading } from '../../fleet/store.js';
import { type Client, runScript } from './client.js';
import { Subscription } from './subscription.js';

// All of a store's circuits are in one hash, so that one script can read them also in a Cluster.
// A circuit has the fields `"NAME":version` and `"NAME":document`. Its name is in JSON, which keeps apart
// the names that UTF-8 cannot.

const READ = `
local reply = redis.call('TIME')
for index, name in ipairs(ARGV) do
  reply[index + 2] = redis.call('HMGET', KEYS[1], name .. ':version', name .. ':document')
end
return reply`;

// ioredis sends an unanswered command again when it reconnects. The repeat finds its own version, and changes nothing.
// An announcement that an ACL forbids must not fail a write that has been made: hence pcall.
const COMPARE_AND_SET = `
local name, expected, version, document, channel = unpack(ARGV)
local found = redis.call('HGET', KEYS[1], name .. ':version')
if (found and '=' .. found or '') == expected then
  redis.call('HSET', KEYS[1], name .. ':version', version, name .. ':document', document)
  if channel ~= '' then redis.pcall('PUBLISH', channel, name) end
end
local reply = redis.call('TIME')
reply[3] = redis.call('HMGET', KEYS[1], name .. ':version', name .. ':document')
return reply`;

type Fields = [version: string | null, document: string | null];
type Reply = [seconds: string, microseconds: string, ...records: Fields[]];

/** The fleet's storage in Redis. */
export function redisStorage(client: Client, prefix: string): FleetStorage {
  const key = `${prefix}circuits`;
  // Channels know nothing of `keyPrefix` or of databases.
  const { keyPrefix = '', db = 0 } = client.options as { keyPrefix?: string; db?: number };
  const channel = `${keyPrefix}${key}@${db}`;
  const run = async (script: string, args: string[]): Promise<Reading> =>
    toReading((await runScript(client, script, key, args)) as Reply);

  return {
    read: (names) => run(READ, names.map(quote)),
    compareAndSet(name, expected, { version, document }, announce) {
      const condition = expected === undefined ? '' : `=${expected}`;
      return run(COMPARE_AND_SET, [quote(name), condition, version, document, announce ? channel : '']);
    },
    watch(onChange) {
      const subscription = new Subscription(client, channel, (message) => {
        const name = unquote(message);
        if (name !== undefined) onChange(name);
      });
      return () => subscription.end();
    },
  };
}

function toReading([seconds, microseconds, ...records]: Reply): Reading {
  return {
    now: Number(seconds) * 1_000 + Math.floor(Number(microseconds) / 1_000),
    records: records.map(([version, document]) =>
      version === null ? undefined : { version, document: document ?? '' },
    ),
  };
}

function quote(name: string): string {
  return JSON.stringify(name);
}

/** Anybody can publish anything. */
function unquote(message: string): string | undefined {
  try {
    const name: unknown = JSON.parse(message);
    return typeof name === 'string' ? name : undefined;
  } catch {
    return undefined;
  }
}
