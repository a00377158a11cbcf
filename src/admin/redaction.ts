import type { Payload } from '../backlog/store.js';
import type { EntryView } from './backlog-views.js';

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
