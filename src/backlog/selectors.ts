// Which entries a listing, a retry, a drop, a pause or an erasure is about.
import { defaulted, integer, isObject, OptionError, object, oneOf, optional, reader } from '../support/readers.js';
import { BacklogError } from './errors.js';
import { readLabel, readPartition } from './options.js';
import type { BacklogStorage, EntryFilter, EntrySummary, EraseSelector, Position } from './store.js';

/** The options of `list`. */
export interface ListOptions extends EntryFilter {
  /** By default the pending, and then the dead. The scheduled are listed only on request, the soonest due first. */
  state?: 'pending' | 'dead' | 'scheduled' | undefined;
  /** By default the oldest come first. With `state: 'dead'`, `latest` gives the latest to die first. */
  order?: 'oldest' | 'latest' | undefined;
  /** Default 100; at most 1,000. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

/** One page of a listing. */
export interface EntryList {
  /** One page of entries, without their payloads. */
  readonly entries: readonly EntrySummary[];
  /** Pass it as `after` for the next page. Missing on the last. */
  readonly next: string | undefined;
}

/**
 * One entry, or the dead ones. `upTo` is a `revision` that you were shown: entries that have changed since are left.
 */
export type EntrySelector =
  | string
  | { readonly id: string; readonly upTo?: number | undefined }
  | ({ readonly state: 'dead'; readonly upTo?: number | undefined } & EntryFilter);

const filterFields = { key: optional(readLabel), partition: optional(readPartition), cause: optional(readLabel) };
export const readFilter = object(filterFields);
const readLimit = defaulted(integer(1, 1_000), 100);
export const readPartitionOptions = object({
  limit: readLimit,
  paused: optional(reader<true>('true, or nothing', (value) => value === true)),
});

const readListOptions = object({
  state: optional(oneOf('pending', 'dead', 'scheduled')),
  order: optional(oneOf('oldest', 'latest')),
  ...filterFields,
  limit: readLimit,
  after: optional(
    reader<string>(
      'the next of an earlier page',
      (text) => typeof text === 'string' && /^[01](_\d{1,16}){2}$/.test(text),
    ),
  ),
});

/** Reads one page through a store's `list`. Users see the store's position in the listing as the text `next`. */
export async function listPage(options: ListOptions, list: BacklogStorage['list']): Promise<EntryList> {
  const { after, ...query } = readListOptions(options, '');
  if (query.order === 'latest' && query.state !== 'dead') {
    throw new OptionError('order', 'is "latest", which is the order of deaths; give the state "dead" too');
  }
  const { entries, next } = await list({ ...query, after: after?.split('_').map(Number) as Position | undefined });
  return { entries: entries.map(({ isBlocked, deniedWith, ...summary }) => summary), next: next?.join('_') };
}

/** After a retry or a drop that changed nothing, throws the reason why the entry was left, if it is still there. */
export async function refuseIfLeft(
  backlog: string,
  lookup: Promise<EntrySummary | undefined>,
  upTo = Infinity,
): Promise<void> {
  const left = await lookup;
  if (!left) return;
  const entry = `the entry ${JSON.stringify(left.id)}`;
  if (left.revision > upTo)
    throw new BacklogError(backlog, 'ENTRY_CHANGED', `left ${entry}, which has changed; look at it again`);
  throw new BacklogError(backlog, 'ENTRY_BUSY', `is delivering ${entry}; try again shortly`);
}

const upTo = optional(integer(0, Number.MAX_SAFE_INTEGER));
export const readOne = object({ id: readLabel, upTo });
const readDead = object({ state: oneOf('dead'), ...filterFields, upTo });

export function readSelector(value: unknown): ReturnType<typeof readOne> | ReturnType<typeof readDead> {
  if (!isObject(value)) return readOne({ id: value }, '');
  return 'id' in value ? readOne(value, '') : readDead(value, '');
}

/** What `erase` removes. With both fields, it is that key in that partition. */
export type ErasedEntries =
  { readonly partition: string; readonly key?: string } | { readonly key: string; readonly partition?: string };

const readErasedFields = object({ key: optional(readLabel), partition: optional(readPartition) });

/** A field that is `undefined` is refused. It is most likely a slip, and leaving it out would erase more. */
export function readEraseSelector(value: unknown): EraseSelector {
  const selector = readErasedFields(value, '');
  if ('key' in (value as object)) readLabel(selector.key, 'key');
  if ('partition' in (value as object)) readPartition(selector.partition, 'partition');
  if (selector.key ?? selector.partition) return selector;
  throw new OptionError('', 'is empty; give the partition or the key to erase');
}

const readPausedFields = object({
  partition: (value, path) => {
    if (value !== undefined) return readPartition(value, path);
    throw new OptionError(path, 'is missing; give its name, or no argument at all for the whole backlog');
  },
});

/** The partition to pause or resume. Only a call without an argument means the whole backlog. */
export function readPaused(args: readonly unknown[]): string | undefined {
  return args.length === 0 ? undefined : readPausedFields(args[0], '').partition;
}
