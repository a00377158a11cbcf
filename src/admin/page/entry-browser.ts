import type { EntryFilter, PartitionStats } from '../../index.js';
import type { BacklogFigures } from '../backlog-views.js';
import { count, figure } from '../wording.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { type Action, actionsOf, changeGroup, type DeadGroup, type EntrySource, LABELS } from './entry-actions.js';
import { entryFilter, isNarrowed } from './entry-filter.js';
import { type CauseGroup, causeList, partitionList } from './entry-groups.js';
import { EntryList } from './entry-list.js';
import { type Choice, EntryReader, type Listing } from './entry-reader.js';
import { entryRow } from './entry-row.js';
import type { View } from './keyed-list.js';
import { actions } from './outcome.js';
import { Poller } from './poller.js';

type State = 'pending' | 'dead';

/** A card that is folded or out of sight stops updating its parts. After this long, the entries are no longer read. */
const UNSEEN_AFTER_MS = 3_000;

const NO_ENTRIES = { entries: [], next: undefined };

/** A backlog's dead or pending entries, with their summaries and filters. It is hidden while no entry is held up. */
export class EntryBrowser implements View<BacklogFigures> {
  readonly root = element('section', { class: 'entries', hidden: '' });
  readonly #source: EntrySource;
  readonly #nextFocus: HTMLElement;
  readonly #tabs = { dead: this.#tab('dead'), pending: this.#tab('pending') };
  readonly #caption = element('p', { class: 'caption', tabindex: '-1' });
  readonly #groupButtons = new Map<Action, HTMLElement>();
  readonly #problem = element('p', { class: 'problem', hidden: '' });
  readonly #listing = element('div', { class: 'listing' });
  readonly #filter: View<EntryFilter>;
  readonly #causes: View<readonly CauseGroup[]>;
  readonly #partitions: View<readonly PartitionStats[]>;
  readonly #list: EntryList;
  readonly #poller: Poller<Listing>;
  readonly #refresh = () => void (this.#isWatching && this.#poller.refresh());
  #choice: Choice = { state: undefined, filter: {} };
  /** Until the operator chooses, the state follows what the backlog holds. */
  #hasChosen = false;
  #shown: Listing | undefined;
  #dead = 0;
  #updatedAt = 0;
  #isWatching = false;

  /** `nextFocus` takes the focus if the browser has it when it is hidden. */
  constructor(source: EntrySource, isPartitioned: boolean, nextFocus: HTMLElement) {
    this.#source = source;
    this.#nextFocus = nextFocus;
    const reader = new EntryReader(source.backlog, isPartitioned);
    this.#poller = new Poller(
      () => reader.read(this.#choice, this.#list.after, this.#dead),
      (listing) => {
        this.#show(listing);
        if (performance.now() - this.#updatedAt > UNSEEN_AFTER_MS) this.#watch(false);
      },
      (error) => this.#showFailure(error),
    );
    const narrow = (filter: EntryFilter) => this.#choose(this.#choice.state, filter);
    this.#filter = entryFilter(isPartitioned, narrow);
    this.#causes = causeList(source, (cause) => narrow({ ...this.#choice.filter, cause }), this.#caption);
    this.#partitions = partitionList(
      ({ partition, pending }) => this.#choose(pending > 0 ? 'pending' : 'dead', { partition }),
      this.#tabs.pending,
    );
    this.#list = new EntryList((entry) => entryRow(source, entry, this.#caption, narrow), this.#refresh, this.#caption);
    for (const action of actionsOf(source))
      this.#groupButtons.set(
        action,
        button('', () => this.#changeShown(action)),
      );

    const tabs = element(
      'div',
      { class: 'tabs', role: 'group', 'aria-label': 'Entries' },
      this.#tabs.dead,
      this.#tabs.pending,
    );
    const groupButtons = element('div', { class: 'buttons' }, ...this.#groupButtons.values());
    const groups = element('div', { class: 'groups' }, this.#causes.root, this.#partitions.root);
    this.#listing.append(element('header', {}, this.#caption, groupButtons), this.#list.root);
    this.root.append(element('header', {}, tabs, this.#filter.root), this.#problem, groups, this.#listing);
    this.#clear();
    actions.addEventListener('change', this.#refresh);
  }

  update({ waiting, dead }: BacklogFigures): void {
    this.#dead = dead;
    this.#updatedAt = performance.now();
    setText(this.#tabs.dead, `Dead entries (${figure(dead)})`);
    setText(this.#tabs.pending, `Pending entries (${figure(waiting)})`);
    const isEmpty = waiting + dead === 0;
    if (isEmpty) {
      handOverFocus(this.root, this.#nextFocus);
      this.#hasChosen = false;
      this.#clear();
    }
    // Pending entries need no person while something replays them, so they are listed only on request.
    const state = dead > 0 ? 'dead' : this.#source.isUsed ? undefined : 'pending';
    if (!this.#hasChosen && (state !== this.#choice.state || isNarrowed(this.#choice.filter)))
      this.#apply({ state, filter: {} });
    this.root.hidden = isEmpty;
    this.#watch(!isEmpty);
  }

  dispose(): void {
    this.#watch(false);
    actions.removeEventListener('change', this.#refresh);
  }

  #tab(state: State): HTMLButtonElement {
    const tab = button('', () => this.#choose(state, { ...this.#choice.filter, cause: undefined }));
    tab.ariaPressed = 'false';
    return tab;
  }

  #choose(state: Choice['state'], filter: EntryFilter): void {
    this.#hasChosen = true;
    this.#apply({ state: state ?? 'pending', filter });
  }

  #apply(choice: Choice): void {
    this.#choice = choice;
    for (const [state, tab] of Object.entries(this.#tabs)) tab.ariaPressed = String(state === choice.state);
    this.#filter.update(choice.filter);
    this.#list.rewind();
  }

  /** The store is asked only for a list that can be seen. */
  #watch(isVisible: boolean): void {
    if (isVisible === this.#isWatching) return;
    this.#isWatching = isVisible;
    if (isVisible) this.#refresh();
    else this.#poller.stop();
  }

  #changeShown(action: Action): void {
    const group = this.#shown && deadGroup(this.#shown);
    if (group) void changeGroup(action, this.#source, group);
  }

  #show(listing: Listing): void {
    const { state, filter, page, causes, partitions } = listing;
    this.#shown = listing;
    showText(this.#problem, undefined);
    this.#partitions.update(partitions);
    this.#causes.update(
      (causes?.causes ?? []).map((group) => ({
        ...group,
        filter: { ...filter, cause: group.cause },
        isChosen: group.cause === filter.cause,
      })),
    );
    this.#list.update(page);

    const group = deadGroup(listing);
    setText(this.#caption, caption(listing, group));
    for (const [action, control] of this.#groupButtons) {
      if (!group) handOverFocus(control, this.#caption);
      showText(control, group && `${LABELS[action]} ${isNarrowed(filter) ? 'all that match' : 'all dead'}`);
    }
    if (!state) handOverFocus(this.#listing, this.#tabs.pending);
    this.#listing.hidden = !state;
  }

  #showFailure({ message }: Error): void {
    // Rows that were read for another filter must not pass for this one's.
    const isOfChoice = this.#shown?.filter === this.#choice.filter;
    if (!isOfChoice) this.#clear();
    showText(this.#problem, isOfChoice ? `This list may be out of date. ${message}` : message);
  }

  #clear(): void {
    this.#show({ state: undefined, filter: {}, page: NO_ENTRIES, causes: undefined, partitions: [] });
  }
}

/** All the dead entries that a listing matches, if there are any. */
function deadGroup({ filter, causes }: Listing): DeadGroup | undefined {
  const counted = filter.cause === undefined ? causes : causes?.causes.find(({ cause }) => cause === filter.cause);
  return counted?.count ? { filter, count: counted.count, revision: counted.revision } : undefined;
}

function caption({ state, filter, page }: Listing, group: DeadGroup | undefined): string {
  if (page.entries.length === 0)
    return isNarrowed(filter) ? `No ${state} entry matches the filter.` : `No entry is ${state}.`;
  if (!group) return 'The oldest first';
  return isNarrowed(filter)
    ? `${count(group.count, 'match', 'matches')}, the latest death first`
    : 'The latest death first';
}
