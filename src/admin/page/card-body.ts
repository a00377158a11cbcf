import type { BacklogView } from '../backlog-views.js';
import type { CircuitsView, Sample } from '../views.js';
import { backlogPanel } from './backlog-panel.js';
import { changeList } from './change-list.js';
import { chart } from './chart.js';
import { circuitFacts, groupFacts } from './circuit-facts.js';
import { api } from './client.js';
import { element, searchBox, showText } from './dom.js';
import { factList } from './facts.js';
import { KeyedList } from './keyed-list.js';
import { hostList, memberList, operationList } from './part-lists.js';
import { CALLS, PENDING } from './series.js';
import type { Situation } from './situation.js';

const HISTORY_MS = 300_000;

/** What an unfolded card adds to its heading. It reads its own circuit, and of the history only what is new. */
export class CardBody {
  readonly root: HTMLElement;
  readonly #problem = element('p', { class: 'problem', hidden: '' });
  readonly #facts = factList();
  readonly #changes = changeList();
  readonly #find: HTMLInputElement;
  readonly #hosts: ReturnType<typeof hostList> | undefined;
  readonly #members: ReturnType<typeof memberList> | undefined;
  readonly #operations = operationList();
  readonly #calls: ReturnType<typeof chart>;
  readonly #pending = chart('Pending entries, over the last minutes', PENDING);
  readonly #waiting = element('section', {}, element('h3', {}, 'Waiting for the service'), this.#pending.root);
  readonly #backlogs = new KeyedList<BacklogView>(element('div'), ({ name }) => name, backlogPanel);
  #situation: Situation;
  #history: readonly Sample[] = [];
  #reads = 0;
  #shownRead = 0;

  constructor(situation: Situation) {
    const isGroup = 'states' in situation.headline;
    this.#situation = situation;
    this.#find = searchBox(isGroup ? 'Find by key' : 'Find a host', () => void this.read());
    if (isGroup) this.#members = memberList(this.#find);
    else this.#hosts = hostList(this.#find);
    this.#calls = isGroup
      ? chart(
          'Calls a second, over the last minutes',
          CALLS.filter(({ field }) => field !== 'limit'),
        )
      : chart("Calls a second and the pacer's limit, over the last minutes", CALLS);
    const facts = element('section', {}, element('h3', {}, isGroup ? 'Group' : 'Circuit'), this.#facts.root);
    const calls = element('section', {}, element('h3', {}, 'Calls a second'), this.#calls.root);
    this.root = element(
      'div',
      { class: 'body' },
      this.#problem,
      element('div', { class: 'columns' }, facts, this.#changes.root),
      ...[this.#members, this.#hosts, this.#operations].flatMap((list) => list?.root ?? []),
      element('div', { class: 'columns' }, calls, this.#waiting),
      this.#backlogs.root,
    );
  }

  update(situation: Situation): void {
    this.#situation = situation;
    this.#waiting.hidden = situation.backlogs.length === 0;
    this.#backlogs.update(situation.backlogs);
    this.#drawPending();
  }

  async read(): Promise<void> {
    const read = ++this.#reads;
    const find = this.#find.value.trim();
    const answer = await api.circuit(this.#situation.headline.name, find, this.#history.at(-1)?.at).catch(String);
    // A slow answer must not undo a newer one.
    if (read < this.#shownRead) return;
    this.#shownRead = read;
    const hasFailed = typeof answer === 'string';
    showText(this.#problem, hasFailed ? 'The details cannot be read just now, so those below are old.' : undefined);
    if (!hasFailed) this.#show(answer, find);
  }

  dispose(): void {
    this.#calls.dispose?.();
    this.#pending.dispose?.();
    this.#backlogs.update([]);
  }

  #show({ circuits: [circuit], groups: [group], now }: CircuitsView, find: string): void {
    if (circuit) {
      this.#facts.update(circuitFacts(circuit));
      this.#hosts?.update(circuit);
      this.#operations.update(circuit);
    } else if (group) {
      this.#facts.update(groupFacts(group));
      this.#members?.update({ group, find });
    }
    const { changes = [], partChanges = [], history = [] } = circuit ?? group ?? {};
    this.#changes.update([...changes, ...partChanges].sort((one, other) => other.at - one.at));
    const firstNew = history[0]?.at ?? Infinity;
    this.#history = [...this.#history.filter(({ at }) => at > now - HISTORY_MS && at < firstNew), ...history];
    this.#calls.update(this.#history);
    this.#drawPending();
  }

  #drawPending(): void {
    const { backlogs, now } = this.#situation;
    if (backlogs.length > 0) this.#pending.update(upToDate(this.#history, backlogs, now));
  }
}

/** Samples lag by a second or two, and the chart should end on the figure that stands below it. */
function upToDate(history: readonly Sample[], backlogs: readonly BacklogView[], now: number): readonly Sample[] {
  const last = history.at(-1);
  if (!last || backlogs.some(({ stats }) => !stats)) return history;
  const pending = backlogs.reduce((sum, { stats }) => sum + (stats?.waiting ?? 0), 0);
  return [...history.slice(0, -1), { ...last, at: Math.max(now, last.at), pending }];
}
