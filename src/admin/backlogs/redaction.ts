import { decodePayload } from '../../backlog/payload.js';
import type { Payload } from '../../backlog/store.js';
import type { EntryView } from '../backlog-views.js';
import { count } from '../wording.js';

/** What an operator may see of an entry. Its key and its payload may hold secrets. */
export interface Redaction {
  /** Whether the entries are a gateway's requests, and not a program's payloads. */
  readonly isGateway: boolean;
  key(key: string): string;
  /** The stored keys that an operator may mean by this text, the likeliest first. */
  keysMeant(text: string): readonly [string, ...string[]];
  payload(payload: unknown, backlog: string): Pick<EntryView, 'request' | 'shown' | 'notShown'>;
  /** How much of a payload of this size `preview` needs. With 0, the payload is not read and has no preview. */
  previewBytes(bytes: number): number;
  preview(start: Payload, backlog: string): string | undefined;
}

/** Gives what operators may see of a payload, as any JSON value. It is told which backlog the payload is in. */
// biome-ignore lint/suspicious/noExplicitAny: the user knows the type of each backlog's payloads
export type ShowPayload = (payload: any, backlog: string) => unknown;

/** `showPayload` needs a whole payload, so a larger one is read only when an operator opens its entry. */
const LARGEST_PREVIEWED = 64 * 1_024;
const LONGEST_SHOWN = 16 * 1_024;
const BYTES_SHOWN = 16;

/** A program's keys and partitions are shown as they are. A payload is shown only through `showPayload`. */
export function libraryRedaction(showPayload: ShowPayload | undefined): Redaction {
  const payload: Redaction['payload'] = (value, backlog) =>
    showPayload
      ? show(() => showPayload(value, backlog))
      : { notShown: 'The payload is hidden, since the program gives no showPayload.' };
  return {
    isGateway: false,
    key: (key) => key,
    keysMeant: (text) => [text],
    payload,
    previewBytes: (bytes) => (showPayload && bytes <= LARGEST_PREVIEWED ? Math.max(1, bytes) : 0),
    preview(whole, backlog) {
      const { shown } = payload(decodePayload(whole), backlog);
      return typeof shown === 'string' ? shown : JSON.stringify(shown);
    },
  };
}

/** JSON would give bytes as an object with a field for each. `value` has been through `toJSON`, so the holder is asked. */
function withBytesInBrief(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const given = this[name];
  if (!(given instanceof Uint8Array || given instanceof ArrayBuffer)) return value;
  const start = new Uint8Array(given.slice(0, BYTES_SHOWN));
  const hex = [...start].map((byte) => ` ${byte.toString(16).padStart(2, '0')}`).join('');
  return `<${count(given.byteLength, 'byte')}${hex && `:${hex}`}${given.byteLength > BYTES_SHOWN ? ' …' : ''}>`;
}

/** An error's message is never passed on, since it may quote the payload. */
function show(pick: () => unknown): ReturnType<Redaction['payload']> {
  const failed = (how: string) => ({ notShown: `The payload is hidden, since showPayload ${how}.` });
  let json: string | undefined;
  try {
    const picked = pick();
    if (typeof (picked as PromiseLike<unknown> | undefined)?.then === 'function') {
      Promise.resolve(picked).catch(() => {});
      return failed('gave a promise; it must give its value at once');
    }
    json = JSON.stringify(picked, withBytesInBrief);
  } catch {
    return failed('threw, or gave a value that JSON cannot hold');
  }
  if (json === undefined) return failed('gave nothing for it');
  return json.length > LONGEST_SHOWN ? failed('gave over 16 KiB; pick fewer fields') : { shown: JSON.parse(json) };
}
