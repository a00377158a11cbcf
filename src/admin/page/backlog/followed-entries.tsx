import { useEffect, useRef } from 'preact/hooks';
import type { FoundEntry, FoundView } from '../../backlog-views.js';
import { count, sentence, timeOfDay } from '../../wording.js';
import { useSession } from '../session.js';
import { usePolled } from '../use-polled.js';
import { UserText } from '../user-text.js';
import { EntryRow } from './entry-row.js';

/** A search of every backlog costs two queries for each, so it is repeated less often. */
const SEARCH_PAUSE_MS = 3_000;

interface Props {
  readonly title: string;
  readonly ids: readonly string[];
  /** Missing if the entries may be in any backlog. */
  readonly backlog?: string;
  onClose(): void;
}

/** Follows entries by their ids, whatever becomes of them. It scrolls into view when it is given new `ids`. */
export function FollowedEntries({ title, ids, backlog, onClose }: Props) {
  const section = useRef<HTMLElement>(null);
  const reveal = () => void section.current?.scrollIntoView({ block: 'nearest' });
  useEffect(reveal, [ids]);
  return (
    <section ref={section} class="followed" aria-label={title} tabindex={-1}>
      <header>
        <h3>{title}</h3>
        <button type="button" onClick={onClose}>
          Close
        </button>
      </header>
      {ids.map((id) => (
        <Followed key={id} id={id} name={backlog} reveal={reveal} />
      ))}
    </section>
  );
}

function Followed({ id, name, reveal }: { readonly id: string; readonly name: string | undefined; reveal(): void }) {
  const { client } = useSession();
  const read = () => client.ask<FoundView>('GET', 'backlogs/find', { name, id });
  const { data, error } = usePolled(read, [name, id], name === undefined ? SEARCH_PAUSE_MS : undefined);
  // The first answer makes the section taller, which may push it off the screen again.
  useEffect(reveal, [data === undefined]);
  const note = error?.message ?? (data ? data.note : 'Looking…');
  return (
    <div>
      {data?.found.map((entry) => (
        <div key={entry.backlog}>
          <p class="story">
            <b class="verdict" data-entry={entry.state} aria-live="polite">
              {sentence(entry.state)}
            </b>{' '}
            Stored in <UserText>{entry.backlog}</UserText> at {timeOfDay(entry.queuedAt)}. <Story entry={entry} />
          </p>
          {entry.state !== 'delivered' && (
            <div class="entry">
              <EntryRow backlog={entry.backlog} isUsed={entry.isUsed} entry={entry} />
            </div>
          )}
        </div>
      ))}
      <p class="story" aria-live="polite">
        {note && <UserText>{note}</UserText>}
      </p>
    </div>
  );
}

function Story({ entry }: { readonly entry: FoundEntry }) {
  if (entry.state !== 'delivered') {
    return (
      <>
        {entry.retriedAt && `Retried at ${timeOfDay(entry.retriedAt)}; its attempts and age count from then. `}
        {!entry.isUsed && 'No route uses that backlog, so it is not replayed.'}
      </>
    );
  }
  const { id, deliveredAt = entry.queuedAt, attempts, status } = entry;
  return (
    <>
      The entry <UserText>{id}</UserText> arrived at {timeOfDay(deliveredAt)} after {count(attempts, 'attempt')}
      {status && `, and the service answered ${status}`}.
    </>
  );
}
