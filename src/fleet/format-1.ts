// Converts what releases 0.1.0 and 0.2.0 stored, as it is read. No other file knows of format 1.
//
// A converted record keeps its version, so the circuit's next write replaces it. Reading alone writes nothing, because
// a process must obey a stored hold even when its store takes no writes.
import type { FleetRecord, FleetStorage, Reading } from './store.js';

/** The parts of format 1 that format 2 changes. `parseDocument` checks the result, so nothing is checked here. */
interface Format1 extends NotedState {
  readonly hold?: { readonly since: number; readonly until?: number };
  readonly accusation?: NotedState;
  readonly members: readonly { readonly vouchedAt?: number }[];
  readonly queue: readonly { readonly id: string }[];
}

interface NotedState {
  readonly state: { readonly kind: string; readonly reason: string; readonly since: number; readonly openings: number };
  readonly failure?: object;
}

/**
 * Release 0.2.0 put an outage's cause and the last failure's time in a note after the state's reason:
 *
 *   a probe failed [outage since 2027-01-01T04:00:00.000Z: 5 failures in a row] [failed at 2027-01-01T04:02:10.000Z]
 */
const NOTED_REASON = /^(.*?)(?: \[outage since (\S+): (.*?)\])?(?: \[failed at (\S+)\])?$/s;

/** The reasons for which those releases may have opened a circuit that was half-open. */
const REOPENING = /^(a probe |the health check |a call was classified as an outage$)/;

/** The same storage, which gives a document of format 1 as one of format 2. */
export function convertingFormat1(storage: FleetStorage): FleetStorage {
  /** The caller has the records in `known`, which are converted already. */
  async function converted(
    { now, records }: Reading,
    names: readonly string[],
    known: readonly (FleetRecord | undefined)[] = [],
  ): Promise<Reading> {
    const result = records.map((record, index) => (record?.version === known[index]?.version ? known[index] : record));
    const old = result.flatMap((record, index) => {
      const document = record === known[index] ? undefined : inFormat1<Format1>(record);
      return record && document ? [{ index, version: record.version, document }] : [];
    });
    if (old.length === 0) return { now, records: result };

    // Release 0.2.0 kept a fleet's memory in a record of its own.
    const memories = await storage.read(old.map(({ index }) => `${names[index]}\0memory`));
    for (const [place, { index, version, document }] of old.entries()) {
      try {
        const memory = inFormat1(memories.records[place]);
        result[index] = { version, document: JSON.stringify(toFormat2(document, memory)) };
      } catch {
        // It goes on as it is, and `parseDocument` finds it damaged.
      }
    }
    return { now, records: result };
  }

  return {
    read: async (names, known) => converted(await storage.read(names, known), names, known),
    async compareAndSet(writes) {
      const [names, written] = [writes.map(({ name }) => name), writes.map(({ next }) => next)];
      return converted(await storage.compareAndSet(writes), names, written);
    },
    watch: storage.watch?.bind(storage),
  };
}

/** The record's content, if that is JSON of format 1. */
function inFormat1<Content extends object>(record: FleetRecord | undefined): Content | undefined {
  try {
    const content = record && JSON.parse(record.document);
    return content?.format === 1 ? content : undefined;
  } catch {
    return undefined;
  }
}

function toFormat2({ hold, accusation, members, queue, ...document }: Format1, memory: object | undefined): object {
  return {
    ...document,
    ...withoutNote(document),
    format: 2,
    // A release was stored as a hold that ran out at time 0.
    hold: hold?.until === 0 ? { state: 'released', since: hold.since } : hold,
    pendingTrip: accusation && { ...accusation, ...withoutNote(accusation) },
    members: members.map(({ vouchedAt, ...member }) => ({ ...member, succeededAt: vouchedAt })),
    // A process with waiting work had a star after its id.
    queue: queue.map((entry) => ({ ...entry, id: entry.id.replace(/\*$/, ''), isWaiting: entry.id.endsWith('*') })),
    memory,
  };
}

function withoutNote({ state, failure }: NotedState): object {
  const [, reason = state.reason, outageSince, outageReason, failedAt] = NOTED_REASON.exec(state.reason) ?? [];
  // The opening that begins an outage has no note of it. Nor has any state of 0.1.0, whose outage may stay unknown.
  const isTrip = state.kind === 'open' && (state.openings === 1 || !REOPENING.test(reason));
  const since = toTime(outageSince);
  const ownOutage = isTrip ? { reason, since: state.since } : undefined;
  return {
    state: { ...state, reason, outage: since === undefined ? ownOutage : { reason: outageReason, since } },
    failure: failure && { summary: failure, at: toTime(failedAt) },
  };
}

function toTime(text: string | undefined): number | undefined {
  const time = Date.parse(text ?? '');
  return Number.isNaN(time) ? undefined : time;
}
