import { useEffect, useMemo } from 'preact/hooks';
import type { BacklogsView } from '../backlog-views.js';
import type { AccessView, Overview } from '../views.js';
import { duration, timeOfDay } from '../wording.js';
import { EntryFinder } from './backlog/entry-finder.js';
import { Board } from './board.js';
import { CircuitDialogs } from './circuit-actions.js';
import { ApiError, type Client } from './client.js';
import { Masthead } from './masthead.js';
import { OutcomeBar, useOutcome } from './outcome-bar.js';
import { SessionContext } from './session.js';
import { situationsOf, summarise } from './situation.js';
import { usePolled } from './use-polled.js';
import { UserText } from './user-text.js';

interface Props {
  readonly client: Client;
  onUnauthorised(): void;
}

/** The whole page, once it has a client to try. */
export function Dashboard({ client, onUnauthorised }: Props) {
  // Two polls, so that a backlog's store that hangs does not hold up the circuits.
  const { data: reading, error } = usePolled(
    useMemo(() => overviewReader(client), [client]),
    [client],
  );
  const backlogs = usePolled(() => client.ask<BacklogsView>('GET', 'backlogs'), [client]);
  const { outcome, perform, dismiss } = useOutcome();
  const readOnly = reading?.readOnly ?? true;
  const session = useMemo(() => ({ client, readOnly, perform }), [client, readOnly, perform]);

  const isUnauthorised = error instanceof ApiError && error.status === 401;
  useEffect(() => {
    if (isUnauthorised) onUnauthorised();
  }, [isUnauthorised]);

  const isLost = error !== undefined && !isUnauthorised;
  const situations = reading && situationsOf(reading.overview, backlogs.data?.backlogs ?? []);
  const summary = situations && summarise(situations);
  const pulse = isLost ? 'Not live' : reading ? 'Live' : 'Connecting…';
  return (
    <SessionContext.Provider value={session}>
      <Masthead title={(!isLost && summary) || pulse} summary={summary} pulse={pulse} readOnly={reading?.readOnly}>
        {isLost && <LostBanner error={error} heardAt={reading?.heardAt} />}
      </Masthead>
      <main tabIndex={-1} class={isLost ? 'stale' : undefined}>
        {reading && backlogs.error && (
          <p class="problem">
            The backlogs cannot be read just now, so their figures are old.{' '}
            <UserText>{backlogs.error.message}</UserText>
          </p>
        )}
        {!readOnly && backlogs.data && backlogs.data.backlogs.length > 0 && <EntryFinder view={backlogs.data} />}
        {situations && (
          <CircuitDialogs>
            <Board situations={situations} isComplete={!error && !backlogs.error && backlogs.data !== undefined} />
          </CircuitDialogs>
        )}
      </main>
      <OutcomeBar outcome={outcome} onDismiss={dismiss} />
    </SessionContext.Provider>
  );
}

/** What the token may do is asked only once. */
function overviewReader(client: Client) {
  let access: AccessView | undefined;
  return async () => {
    access ??= await client.ask<AccessView>('GET', 'access');
    const overview = await client.ask<Overview>('GET', 'overview');
    return { overview, readOnly: access.readOnly, heardAt: Date.now() };
  };
}

function LostBanner({ error, heardAt }: { readonly error: Error; readonly heardAt: number | undefined }) {
  const hasNoAnswer = error instanceof ApiError && error.status === undefined;
  return (
    <p class="banner">
      <b role="alert">The admin port cannot be reached. {!hasNoAnswer && <UserText>{error.message}</UserText>}</b>{' '}
      {heardAt && `What you see is old: it is from ${timeOfDay(heardAt)}, ${duration(Date.now() - heardAt)} ago.`}
    </p>
  );
}
