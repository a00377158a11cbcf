import { useRef, useState } from 'preact/hooks';
import type { BacklogFigures, BacklogView } from '../../backlog-views.js';
import { countdown, duration, figure, size } from '../../wording.js';
import { type Fact, FactList } from '../fact-list.js';
import { useSight } from '../use-sight.js';
import { UserText } from '../user-text.js';
import { ActionButton, Confirming } from './action-buttons.js';
import { changePause } from './actions.js';
import { EntryBrowser } from './entry-browser.js';
import { FollowedEntries } from './followed-entries.js';

const MOST_FOLLOWED = 5;

/** One backlog: how much it holds, when it will be empty, its entries, and what came of those that were retried. */
export function BacklogPanel({ backlog }: { readonly backlog: BacklogView }) {
  const { name, circuit, onlyStores, stats, problem } = backlog;
  const isUsed = circuit !== undefined || onlyStores === true;
  const [followed, setFollowed] = useState<readonly string[]>([]);
  const follow = (id: string) => setFollowed((ids) => [...new Set([id, ...ids])].slice(0, MOST_FOLLOWED));
  const section = useRef<HTMLElement>(null);
  const isOnScreen = useSight(section, 1) === 'in';
  // A read that fails must not take away the operator's place in the list.
  const lastStats = useRef(stats);
  lastStats.current = stats ?? lastStats.current;
  const shown = lastStats.current;

  return (
    <section ref={section} class="backlog" tabindex={-1}>
      <Confirming follow={follow}>
        <h3>
          Backlog <span class="name">{name !== circuit && <UserText>{name}</UserText>}</span>
        </h3>
        {!stats && (
          <p class="problem">
            Its store cannot be read, so any figures here are old: <UserText>{problem ?? ''}</UserText>
          </p>
        )}
        {shown && (
          <header>
            <FactList facts={factsOf(shown, isUsed)} />
            {(isUsed || shown.paused) && (
              <ActionButton action={() => changePause(shown.paused ? 'resume' : 'pause', name)}>
                {shown.paused ? 'Resume backlog' : 'Pause backlog'}
              </ActionButton>
            )}
          </header>
        )}
        {followed.length > 0 && (
          <FollowedEntries title="What came of it" ids={followed} backlog={name} onClose={() => setFollowed([])} />
        )}
        {shown && <EntryBrowser source={{ ...backlog, stats: shown, isUsed, isOnScreen }} />}
      </Confirming>
    </section>
  );
}

/** Writes that only pass through the store leave every figure as it is. */
function factsOf(stats: BacklogFigures, isUsed: boolean): Fact[] {
  const { waiting, scheduled, dead, bytes, oldestAge, nextTryIn } = stats;
  return [
    { label: 'Pending', value: figure(waiting), isAlarming: !isUsed && waiting > 0 },
    {
      label: 'Time left',
      value: isUsed ? timeLeftOf(stats) : 'Not replayed',
      note: nextTryIn === undefined ? undefined : `next try in ${countdown(nextTryIn)}`,
    },
    { label: 'Oldest', value: waiting === 0 || oldestAge === undefined ? '–' : duration(oldestAge) },
    ...(bytes === undefined ? [] : [{ label: 'Size', value: size(waiting + scheduled + dead === 0 ? 0 : bytes) }]),
    ...(scheduled > 0 ? [{ label: 'Scheduled', value: figure(scheduled) }] : []),
    { label: 'Dead', value: figure(dead), isAlarming: dead > 0 },
  ];
}

function timeLeftOf({ waiting, paused, timeLeft }: BacklogFigures): string {
  if (paused) return 'Paused';
  if (waiting === 0) return 'Caught up';
  return timeLeft ? `About ${countdown(timeLeft)}` : 'Not draining';
}
