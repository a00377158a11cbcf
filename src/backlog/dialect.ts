import type { Payload } from './store.js';

/** How a backlog of the gateway differs from one of the library. */
export interface Dialect {
  /**
   * Whether an entry is one for this backlog's `deliver`. A gateway and a program may come to share a backlog's name by
   * mistake, and each must then leave the other's entries alone.
   */
  canRead(payload: Payload): boolean;
  /** Whether the caller of `send` hears every answer but a failure or a 429, so that nothing is stored for it. */
  readonly relaysAnswers: boolean;
}

/** A gateway's entry starts with five bytes of framing, and then this. */
const REQUEST_HEAD = [...'{"method":"'].map((character) => character.charCodeAt(0));

export const LIBRARY: Dialect = {
  canRead: ({ format, bytes }) =>
    format !== 'buffer' || bytes[0] !== 1 || REQUEST_HEAD.some((byte, index) => bytes[5 + index] !== byte),
  relaysAnswers: false,
};
