import { useState } from 'preact/hooks';
import type { PartitionRow, PartitionsView } from '../../backlog-views.js';
import { countdown, duration, figure } from '../../wording.js';
import { useSession } from '../session.js';
import { usePolled } from '../use-polled.js';
import { UserText } from '../user-text.js';
import { ActionButton } from './action-buttons.js';
import { changePause, erasePartition } from './actions.js';
import { Link } from './link.js';
import { SteadyList } from './steady-list.js';
import type { Choice, Source } from './use-listing.js';

const SHOWN = { atFirst: 5, onRequest: 100 };
/** The most that the admin port lists. */
const MOST_PAUSED = 1_000;
/** Ranking goes through many rows, so it is done less often than the entries are read. */
const PAUSE_MS = 3_000;

interface Props {
  readonly source: Source;
  /** The partition that the entries are filtered by. It gets a row whatever its rank, so that it can be acted on. */
  readonly chosen?: string | undefined;
  readonly choose?: (partition: string, state: Choice['state']) => void;
}

type Row = Pick<PartitionRow, 'partition'> & Partial<PartitionRow>;

/** The partitions that are behind, the worst first, and then the paused ones. */
export function PartitionList({ source, chosen, choose }: Props) {
  const { client } = useSession();
  const { name, stats } = source;
  const [limit, setLimit] = useState(SHOWN.atFirst);
  const hasPaused = stats.pausedPartitions > 0;
  const list = async (query: { limit: number; paused?: 1 }) =>
    (await client.ask<PartitionsView>('GET', 'backlogs/partitions', { name, ...query })).partitions;
  const read = () =>
    Promise.all([list({ limit: limit + 1 }), hasPaused ? list({ limit: MOST_PAUSED, paused: 1 }) : []]);
  const isRead = source.isOnScreen && (source.isPartitioned || source.circuit === undefined || hasPaused);
  const { data = [], error } = usePolled(isRead ? read : undefined, [name, limit, hasPaused], PAUSE_MS);

  const known = new Map<string, Row>(data.flat().map((row) => [row.partition, row]));
  const ranked = [...known.values()].filter((row) => row.waiting || row.dead || row.scheduled || row.paused);
  const rows = ranked.slice(0, limit);
  if (chosen !== undefined && !rows.some(({ partition }) => partition === chosen))
    rows.unshift(known.get(chosen) ?? { partition: chosen });
  if (rows.length === 0 && !error) return null;

  return (
    <section class="summary-list" aria-label="Partitions furthest behind">
      <h4>Partitions furthest behind</h4>
      {error && <p class="problem">The partitions cannot be read just now, so any shown here are old.</p>}
      <SteadyList items={rows} keyOf={({ partition }) => partition}>
        {(row) => (
          <>
            <div class="partition">
              <Link isChosen={row.partition === chosen} onClick={choose && (() => choose(row.partition, stateOf(row)))}>
                <UserText>{row.partition}</UserText>
              </Link>{' '}
              <span>{countsOf(row)}</span>
              <Stall {...row} />
            </div>
            <fieldset class="buttons" aria-label={`Partition ${row.partition}`}>
              <ActionButton action={() => changePause(row.paused ? 'resume' : 'pause', name, row.partition)}>
                {row.paused ? 'Resume' : 'Pause'}
              </ActionButton>
              <ActionButton action={() => erasePartition(name, row.partition)}>Erase</ActionButton>
            </fieldset>
          </>
        )}
      </SteadyList>
      {ranked.length > limit && limit < SHOWN.onRequest && (
        <Link onClick={() => setLimit(SHOWN.onRequest)}>Show more partitions</Link>
      )}
    </section>
  );
}

/** The entries that best explain a partition. */
function stateOf({ waiting, dead, scheduled, stalled }: Row): Choice['state'] {
  if (dead && (!waiting || stalled === 'behind-dead')) return 'dead';
  return scheduled && !waiting ? 'scheduled' : 'pending';
}

function countsOf({ waiting, oldestAge = 0, scheduled, dead }: Row): string {
  const counts = [
    waiting && `${figure(waiting)} pending, oldest ${duration(oldestAge)}`,
    scheduled && `${figure(scheduled)} scheduled`,
    dead && `${figure(dead)} dead`,
  ];
  return counts.filter(Boolean).join(', ');
}

function Stall({ paused, stalled, cause, nextTryIn }: Row) {
  if (paused || stalled === 'paused') return <p class="paused">Paused</p>;
  if (stalled === 'behind-dead') return <p class="error">Waits behind a dead entry</p>;
  const nextTry = nextTryIn !== undefined && <span class="quiet">Next try in {countdown(nextTryIn)}.</span>;
  return (
    <p>
      {stalled && <span class="error">Accepts nothing{cause && <> ({<UserText>{cause}</UserText>})</>}.</span>}{' '}
      {nextTry}
    </p>
  );
}
