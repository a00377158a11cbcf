// A driver's error may quote what it sent, in its message or in any of its fields.
import type { BacklogStore } from '../../backlog/store.js';
import { codeOf } from '../errors.js';

export function redact(text: string, secrets: readonly string[]): string {
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, '…'), text);
}

/** A failure to connect to any of a host's addresses has a code, but no message. */
export function describeError(error: unknown): string {
  return (error as Error | undefined)?.message || codeOf(error) || String(error);
}

/** Throws an error again, with only its code and a redacted message. */
export function throwRedacted(error: unknown, secrets: readonly string[]): never {
  throw Object.assign(new Error(redact(describeError(error), secrets)), { code: codeOf(error) });
}

/** The same backlogs, with redacted errors. */
export function redactingBacklogs(store: BacklogStore, secrets: readonly string[]): BacklogStore {
  const fail = (error: unknown): never => throwRedacted(error, secrets);
  return {
    backlogs: () => store.backlogs().catch(fail),
    poll: () => store.poll().catch(fail),
    onEnqueue: (listener) => store.onEnqueue?.(listener) ?? (() => {}),
    backlog(name) {
      const storage = store.backlog(name);
      return {
        commit: (batch) => storage.commit(batch).catch(fail),
        announce: () => storage.announce?.(),
        storedAmong: (ids) => storage.storedAmong(ids).catch(fail),
        summary: (id) => storage.summary(id).catch(fail),
        get: (id, payloadBytes) => storage.get(id, payloadBytes).catch(fail),
        result: (id) => storage.result(id).catch(fail),
        list: (query) => storage.list(query).catch(fail),
        causes: (filter) => storage.causes(filter).catch(fail),
        partitions: (limit, only) => storage.partitions(limit, only).catch(fail),
        standings: (query) => storage.standings(query).catch(fail),
        waiting: (grace) => storage.waiting(grace).catch(fail),
        retry: (selection) => storage.retry(selection).catch(fail),
        drop: (selection) => storage.drop(selection).catch(fail),
        pause: (partition) => storage.pause(partition).catch(fail),
        resume: (partition) => storage.resume(partition).catch(fail),
        erase: (selector, next) => storage.erase(selector, next).catch(fail),
      };
    },
  };
}
