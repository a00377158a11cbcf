import type { FleetRecord, FleetStorage, Reading } from '../../fleet/store.js';
import { completed } from '../sent-records.js';
import { type Client, runScript } from './client.js';
import { Subscription } from './subscription.js';

// All of a store's circuits are in one hash, so that one script can read them also in a Cluster.
// A circuit has the fields `"NAME":version` and `"NAME":document`. Its name is in JSON, which keeps apart
// the names that UTF-8 cannot.

/** Adds a circuit's record to the reply, without its document if the client has that version. */
const REPLY = `
local reply = redis.call('TIME')
local function add(name, known)
  local version = redis.call('HGET', KEYS[1], name .. ':version')
  local isNew = version and '=' .. version ~= known
  table.insert(reply, { version, isNew and redis.call('HGET', KEYS[1], name .. ':document') })
end`;

const READ = `${REPLY}
for index = 1, #ARGV, 2 do add(ARGV[index], ARGV[index + 1]) end
return reply`;

// ioredis sends an unanswered command again when it reconnects. The repeat finds its own version, and changes nothing.
// An announcement that an ACL forbids must not fail a write that has been made: hence pcall.
const COMPARE_AND_SET = `${REPLY}
for index = 1, #ARGV, 5 do
  local name, expected, version, document, channel = unpack(ARGV, index, index + 4)
  local found = redis.call('HGET', KEYS[1], name .. ':version')
  if (found and '=' .. found or '') == expected then
    redis.call('HSET', KEYS[1], name .. ':version', version, name .. ':document', document)
    if channel ~= '' then redis.pcall('PUBLISH', channel, name) end
  end
  add(name, '=' .. version)
end
return reply`;

type Fields = [version: string | null, document: string | null];
type ScriptResult = [seconds: string, microseconds: string, ...records: Fields[]];
type Known = readonly (FleetRecord | undefined)[];

/** The fleet's storage in Redis. */
export function redisStorage(client: Client, prefix: string): FleetStorage {
  const key = `${prefix}circuits`;
  // Channels know nothing of `keyPrefix` or of databases.
  const { keyPrefix = '', db = 0 } = client.options as { keyPrefix?: string; db?: number };
  const channel = `${keyPrefix}${key}@${db}`;
  const run = async (script: string, args: string[], known: Known): Promise<Reading> =>
    toReading((await runScript(client, script, key, args)) as ScriptResult, known);

  return {
    read(names, known = []) {
      const args = names.flatMap((name, index) => [quote(name), versionArgument(known[index]?.version)]);
      return run(READ, args, known);
    },
    compareAndSet(writes) {
      const args = writes.flatMap(({ name, expected, next, announce }) => [
        quote(name),
        versionArgument(expected),
        next.version,
        next.document,
        announce ? channel : '',
      ]);
      const written = writes.map(({ next }) => next);
      return run(COMPARE_AND_SET, args, written);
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

function toReading([seconds, microseconds, ...records]: ScriptResult, known: Known): Reading {
  const sent = records.map(([version, document]) => (version === null ? undefined : { version, document }));
  return { now: Number(seconds) * 1_000 + Math.floor(Number(microseconds) / 1_000), records: completed(sent, known) };
}

/** The sign keeps an empty version apart from no record. */
function versionArgument(version: string | undefined): string {
  return version === undefined ? '' : `=${version}`;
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
