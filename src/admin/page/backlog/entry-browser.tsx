import { useEffect, useState } from 'preact/hooks';
import type { EntryFilter } from '../../../index.js';
import { figure, sentence } from '../../wording.js';
import { useSession } from '../session.js';
import { UserText } from '../user-text.js';
import { conditionsOf } from './actions.js';
import { CauseList, EntryList } from './entry-list.js';
import { PartitionList } from './partition-list.js';
import { type Choice, type Source, useListing } from './use-listing.js';

const NO_DRAFT = { partition: '', key: '' };

/** A backlog's entries, with their summaries and filters. It shows nothing while all is delivered as it comes. */
export function EntryBrowser({ source }: { readonly source: Source }) {
  const { readOnly } = useSession();
  const { dead, waiting, scheduled, pausedPartitions } = source.stats;
  const [chosen, setChosen] = useState<Choice>();
  const [draft, setDraft] = useState(NO_DRAFT);
  const filter = chosen?.filter ?? {};
  const conditions = conditionsOf(filter);
  const isFiltering = conditions.length > 0 || draft !== NO_DRAFT;
  const isHidden = dead + waiting + scheduled + pausedPartitions === 0 && !isFiltering;
  const choice = isHidden || readOnly ? undefined : (chosen ?? usualChoice(source));
  const { data, error } = useListing(source, choice);
  useEffect(() => {
    if (isHidden) setChosen(undefined);
  }, [isHidden]);

  if (isHidden) return null;
  if (readOnly) return <PartitionList source={source} />;

  const choose = (state: Choice['state'], filter: EntryFilter) => setChosen({ state, filter, trail: [] });
  const narrow = (filter: EntryFilter) => choose(choice?.state ?? 'pending', filter);
  // The last listing stays until the next one comes, unless it is for another choice and the next has failed.
  const isOfChoice = JSON.stringify([data?.state, data?.filter]) === JSON.stringify([choice?.state, filter]);
  const listing = choice && (isOfChoice || !error) ? data : undefined;
  const totals = { dead, pending: waiting, scheduled };
  const states = (['dead', 'pending', 'scheduled'] as const).filter(
    (state) => state !== 'scheduled' || scheduled > 0 || choice?.state === state,
  );

  return (
    <section class="entries" aria-label="Entries" tabindex={-1}>
      <header>
        <div class="tabs">
          {states.map((state) => (
            <button
              key={state}
              type="button"
              aria-pressed={state === choice?.state}
              onClick={() => choose(state, { ...filter, cause: undefined })}
            >
              {sentence(state)} entries ({figure(totals[state])})
            </button>
          ))}
        </div>
        <form
          class="filter"
          onSubmit={(event) => {
            event.preventDefault();
            const [key, partition] = [draft.key.trim() || filter.key, draft.partition.trim() || filter.partition];
            narrow({ ...filter, key, partition });
            setDraft(NO_DRAFT);
          }}
        >
          {(source.isPartitioned ? (['partition', 'key'] as const) : (['key'] as const)).map((field) => (
            <input
              key={field}
              aria-label={sentence(field)}
              placeholder={sentence(field)}
              autocomplete="off"
              spellcheck={false}
              value={draft[field]}
              onInput={(event) => setDraft({ ...draft, [field]: event.currentTarget.value })}
            />
          ))}
          <button type="submit">Filter</button>
        </form>
      </header>
      {conditions.length > 0 && (
        <p class="conditions">
          Only
          {conditions.map(([field, value]) => (
            <button key={field} type="button" title="Remove" onClick={() => narrow({ ...filter, [field]: undefined })}>
              {field} <UserText>{value}</UserText>
            </button>
          ))}
          <button type="button" class="link" onClick={() => narrow({})}>
            Show all
          </button>
        </p>
      )}
      {choice && error && (
        <p class="problem">
          {listing && 'This list may be out of date. '}
          <UserText>{error.message}</UserText>
        </p>
      )}
      <div class="groups">
        {listing && <CauseList source={source} listing={listing} narrow={narrow} />}
        <PartitionList
          source={source}
          chosen={filter.partition}
          choose={(partition, state) => choose(state, { partition })}
        />
      </div>
      {listing && (
        <EntryList
          source={source}
          listing={listing}
          narrow={narrow}
          turnTo={(trail) => setChosen({ state: listing.state, filter: listing.filter, trail })}
        />
      )}
    </section>
  );
}

/** Pending entries need no person while something replays them, so they are listed only on request. */
function usualChoice({ stats, isUsed }: Source): Choice | undefined {
  if (stats.dead === 0 && isUsed) return undefined;
  return { state: stats.dead > 0 ? 'dead' : 'pending', filter: {}, trail: [] };
}
