import { useRef, useState } from 'preact/hooks';
import type { CircuitsView, Sample } from '../views.js';
import { BacklogPanel } from './backlog/backlog-panel.js';
import { ChangeList } from './change-list.js';
import { Chart } from './chart.js';
import { circuitFacts, groupFacts } from './circuit-facts.js';
import { FactList } from './fact-list.js';
import { HostList, MemberList, OperationList } from './part-lists.js';
import { SearchBox } from './search-box.js';
import { CALLS, GROUP_CALLS, PENDING } from './series.js';
import { useSession } from './session.js';
import type { CircuitSituation } from './situation.js';
import { usePolled } from './use-polled.js';

const HISTORY_MS = 300_000;
const LONGEST_LAG_MS = 5_000;

interface Props {
  readonly situation: CircuitSituation;
  readonly isInSight: boolean;
}

/** What an unfolded card adds to its heading. */
export function CardBody({ situation, isInSight }: Props) {
  const { name, headline, backlogs } = situation;
  const isGroup = 'states' in headline;
  const [find, setFind] = useState('');
  const { data, error } = useDetails(name, find.trim(), isInSight && !document.hidden);
  const { circuit, group, history = [], found = '' } = data ?? {};
  const findBox = <SearchBox label={isGroup ? 'Find by key' : 'Find a host'} value={find} onChange={setFind} />;
  return (
    <div class="body">
      {error && <p class="problem">The details cannot be read just now, so those below are old.</p>}
      <div class="columns">
        <section>
          <h3>{isGroup ? 'Group' : 'Circuit'}</h3>
          <FactList facts={circuit ? circuitFacts(circuit) : group ? groupFacts(group) : []} />
        </section>
        <ChangeList past={circuit ?? group} />
      </div>
      {group && <MemberList group={group} found={found} findBox={findBox} />}
      {circuit && <HostList circuit={circuit} isFinding={Boolean(find || found)} findBox={findBox} />}
      {circuit && <OperationList circuit={circuit} />}
      <div class="columns">
        <Chart title="Calls a second" series={isGroup ? GROUP_CALLS : CALLS} samples={history} />
        {backlogs.length > 0 && (
          <Chart title="Waiting for the service" series={PENDING} samples={upToDate(history, situation)} />
        )}
      </div>
      {backlogs.map((backlog) => (
        <BacklogPanel key={backlog.name} backlog={backlog} />
      ))}
    </div>
  );
}

/** Reads one circuit or group, and of its history only what is new. */
function useDetails(name: string, find: string, isWanted: boolean) {
  const { client } = useSession();
  const history = useRef<readonly Sample[]>([]);
  const read = async () => {
    const query = { name, find: find || undefined, history: 1, after: history.current.at(-1)?.at };
    const {
      circuits: [circuit],
      groups: [group],
      now,
    } = await client.ask<CircuitsView>('GET', 'circuits', query);
    const latest = (circuit ?? group)?.history ?? [];
    const firstNew = latest[0]?.at ?? Infinity;
    history.current = [...history.current.filter(({ at }) => at > now - HISTORY_MS && at < firstNew), ...latest];
    return { circuit, group, history: history.current, found: find };
  };
  return usePolled(isWanted ? read : undefined, [name, find]);
}

/** Samples lag by a second or two, and the chart should end on the figure that stands below it. */
function upToDate(history: readonly Sample[], { backlogs, now }: CircuitSituation): readonly Sample[] {
  const last = history.at(-1);
  if (!last || backlogs.some(({ stats }) => !stats)) return history;
  const pending = backlogs.reduce((sum, { stats }) => sum + (stats?.waiting ?? 0), 0);
  // Out of sight the history is not read, and its last sample is not moved far from its time.
  return now - last.at > LONGEST_LAG_MS
    ? history
    : [...history.slice(0, -1), { ...last, at: Math.max(now, last.at), pending }];
}
