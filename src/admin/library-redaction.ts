import type { Redaction } from './backlogs.js';

/** Gives what operators may see of a payload, as any JSON value. It is told which backlog the payload is in. */
// biome-ignore lint/suspicious/noExplicitAny: the user knows the type of each backlog's payloads
export type ShowPayload = (payload: any, backlog: string) => unknown;

/** A program's keys and partitions are shown as they are. A payload is shown only through `showPayload`. */
export function libraryRedaction(showPayload: ShowPayload | undefined): Redaction {
  return {
    summary: (entry) => entry,
    entry: ({ payload, ...entry }, backlog) => ({ ...entry, shown: showPayload?.(payload, backlog) }),
  };
}
