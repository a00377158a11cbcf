import { useState } from 'preact/hooks';
import type { EntryFilter } from '../../../index.js';
import type { EntryRowView, EntryView } from '../../backlog-views.js';
import { count, countdown, duration, size } from '../../wording.js';
import { useSession } from '../session.js';
import { usePolled } from '../use-polled.js';
import { spellOutControls, UserText } from '../user-text.js';
import { RetryAndDrop } from './action-buttons.js';
import { changeEntry } from './actions.js';
import { Link } from './link.js';

/** Details change with their row, which reads them again. The poll is only for a read that failed. */
const DETAILS_PAUSE_MS = 10_000;

interface Props {
  readonly backlog: string;
  /** Whether anything replays the backlog. If nothing does, there is nothing to retry with. */
  readonly isUsed: boolean;
  readonly entry: EntryRowView;
  /** With this, the entry's key and partition filter the list. */
  readonly narrow?: (filter: EntryFilter) => void;
}

export function EntryRow({ backlog, isUsed, entry, narrow }: Props) {
  const { id, state, key, partition, preview, answer, waitsFor } = entry;
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <div data-entry={state}>
        {preview && (
          <p class="preview">
            <UserText>{preview}</UserText>
          </p>
        )}
        {waitsFor && (
          <p class="error">
            Waits for the {waitsFor.state} entry <UserText>{waitsFor.id}</UserText>
          </p>
        )}
        <p class="result">
          <span class="error">
            <UserText>{progressOf(entry)}</UserText>
          </span>{' '}
          {answer && (
            <samp>
              <UserText>{entry.isAnswerCut ? `${answer}…` : answer}</UserText>
            </samp>
          )}
        </p>
        <p class="about">
          <code>
            <UserText>{id}</UserText>
          </code>
          {partition && (
            <Link onClick={narrow && (() => narrow({ partition }))}>
              partition <UserText>{partition}</UserText>
            </Link>
          )}
          {key && (
            <Link onClick={narrow && (() => narrow({ key, partition }))}>
              key <UserText>{key}</UserText>
            </Link>
          )}
          <span>{state === 'scheduled' ? state : historyOf(entry)}</span>
        </p>
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
          <summary>Details</summary>
          {isOpen && <Details backlog={backlog} entry={entry} />}
        </details>
      </div>
      <RetryAndDrop
        subject={`Entry ${id}`}
        canRetry={isUsed && state !== 'scheduled'}
        action={(change) => changeEntry(change, backlog, entry)}
      />
    </>
  );
}

function historyOf({ state, attempts, age }: EntryRowView): string {
  return `${state}, ${count(attempts, 'attempt')}, ${duration(age)} old`;
}

/** A retry clears the count of attempts, and keeps the last error. */
function progressOf({ state, attempts, lastError, dueIn, waitsFor }: EntryRowView): string {
  if (state === 'scheduled') return `Due in ${countdown(dueIn ?? 0)}`;
  if (lastError === undefined) return waitsFor ? '' : 'No attempt has ended yet';
  return state === 'pending' && attempts === 0 ? `Retried after ${lastError}` : lastError;
}

function Details({ backlog: name, entry }: Pick<Props, 'backlog' | 'entry'>) {
  const { client } = useSession();
  const { id, revision, answer, isAnswerCut } = entry;
  const read = () => client.ask<EntryView>('GET', 'backlogs/entry', { name, id });
  const { data, error } = usePolled(read, [name, id, revision], DETAILS_PAUSE_MS);
  const cutMark = isAnswerCut ? '…\n(The rest was not kept.)' : '';
  return (
    <>
      <pre>{spellOutControls(error?.message ?? (data ? payloadOf(data) : 'Reading…'))}</pre>
      {answer && <pre>{`The service answered:\n${spellOutControls(answer)}${cutMark}`}</pre>}
    </>
  );
}

function payloadOf({ request, shown, notShown }: EntryView): string {
  if (!request) return notShown ?? (typeof shown === 'string' ? shown : JSON.stringify(shown, undefined, 2));
  const headers = request.headers.map(([name, value]) => `${name}: ${value}`);
  return [`${request.method} ${request.path}`, ...headers, '', `(a body of ${size(request.bodyBytes)})`].join('\n');
}
