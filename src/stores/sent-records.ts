import type { FleetRecord } from '../fleet/store.js';

/** A record as a server sends it. It leaves the document out if the client has that version already. */
export type SentRecord = { readonly version: string; readonly document?: string | null | undefined } | null | undefined;

/** Puts the documents back, from the records that the client has, which are in the same order. */
export function completed(
  sent: readonly SentRecord[],
  known: readonly (FleetRecord | undefined)[],
): (FleetRecord | undefined)[] {
  return sent.map((record, index) => {
    if (!record) return undefined;
    return record.version === known[index]?.version
      ? known[index]
      : { version: record.version, document: record.document ?? '' };
  });
}
