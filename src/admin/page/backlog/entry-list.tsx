// The two views of a listing: its dead entries by cause, and a page of its entries.
import type { EntryFilter } from '../../../index.js';
import { count, figure } from '../../wording.js';
import { UserText } from '../user-text.js';
import { RetryAndDrop } from './action-buttons.js';
import { changeGroup, conditionsOf } from './actions.js';
import { EntryRow } from './entry-row.js';
import { Link } from './link.js';
import { SteadyList } from './steady-list.js';
import type { Choice, Listing, Source } from './use-listing.js';

const ORDERS = { dead: 'The latest death first', pending: 'The oldest first', scheduled: 'The soonest due first' };

interface Props {
  readonly source: Source;
  readonly listing: Listing;
  narrow(filter: EntryFilter): void;
}

export function CauseList({ source, listing: { filter, causes }, narrow }: Props) {
  if (!causes?.count) return null;
  return (
    <section class="summary-list" aria-label="By cause">
      <h4>By cause</h4>
      <SteadyList
        key={JSON.stringify([filter.key, filter.partition])}
        items={causes.causes}
        keyOf={({ cause }) => cause}
      >
        {({ cause, count, revision }) => (
          <>
            <Link
              isChosen={cause === filter.cause}
              onClick={() => narrow({ ...filter, cause: cause === filter.cause ? undefined : cause })}
            >
              <UserText>{cause}</UserText>
            </Link>
            <b>{figure(count)}</b>
            <RetryAndDrop
              subject={`Cause ${cause}`}
              canRetry={source.isUsed}
              action={(change) => changeGroup(change, source.name, { filter: { ...filter, cause }, count, revision })}
            />
          </>
        )}
      </SteadyList>
    </section>
  );
}

export function EntryList({ source, listing, narrow, turnTo }: Props & { turnTo(trail: Choice['trail']): void }) {
  const { state, filter, trail, entries, next, causes } = listing;
  const isNarrowed = conditionsOf(filter).length > 0;
  const dead = filter.cause === undefined ? causes : causes?.causes.find(({ cause }) => cause === filter.cause);
  const matches = isNarrowed && dead ? `${count(dead.count, 'match', 'matches')}. ` : '';
  const none = isNarrowed ? `No ${state} entry matches the filter.` : `No entry is ${state}.`;
  return (
    <div class="listing">
      <header>
        <p class="quiet">{entries.length === 0 ? none : matches + ORDERS[state]}</p>
        {dead && dead.count > 0 && (
          <RetryAndDrop
            subject="Dead entries"
            suffix={isNarrowed ? ' all that match' : ' all dead'}
            canRetry={source.isUsed}
            action={(change) => changeGroup(change, source.name, { ...dead, filter })}
          />
        )}
      </header>
      <SteadyList key={JSON.stringify([state, filter, trail])} items={entries} keyOf={({ id }) => id} itemClass="entry">
        {(entry) => <EntryRow backlog={source.name} isUsed={source.isUsed} entry={entry} narrow={narrow} />}
      </SteadyList>
      {(next || trail.length > 0) && (
        // They are not `disabled`, which would take the focus from the button just pressed.
        <div class="pages">
          <button type="button" aria-disabled={trail.length === 0} onClick={() => turnTo(trail.slice(0, -1))}>
            Previous
          </button>
          <span>Page {trail.length + 1}</span>
          <button type="button" aria-disabled={!next} onClick={() => next && turnTo([...trail, next])}>
            Next
          </button>
        </div>
      )}
    </div>
  );
}
