import { useRef, useState } from 'preact/hooks';
import { figure } from '../wording.js';
import { CircuitCard, OtherCard } from './card.js';
import { Shortcuts } from './concerns.js';
import { useSteadyOrder } from './keep-place.js';
import { SearchBox } from './search-box.js';
import { rankOf, type Situation } from './situation.js';
import { UserText } from './user-text.js';

/** With more cards than this, the healthy ones start folded, and there is a filter. */
const FEW = 3;
/** So many cards are shown at first, and as many more at each request. */
const PAGE = 50;

interface Props {
  readonly situations: readonly Situation[];
  /** Whether all has been read, and is fresh. */
  readonly isComplete: boolean;
}

/** The circuits, groups and backlogs, with those in trouble first. */
export function Board({ situations, isComplete }: Props) {
  const [filter, setFilter] = useState('');
  const [mostShown, setMostShown] = useState(PAGE);
  // Each press of a shortcut makes a new object, so that a second press leads to the card again.
  const [visit, setVisit] = useState<{ readonly key: string }>();
  const board = useRef<HTMLElement>(null);
  const ordered = useSteadyOrder(
    situations,
    board,
    ({ key }) => key,
    ({ concerns }) => rankOf(concerns),
  );

  const text = filter.trim();
  const matching = ordered.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
  const page = new Set(matching.slice(0, mostShown));
  // A shortcut leads to its card whatever the filter says.
  const shown = ordered.filter((situation) => page.has(situation) || situation.key === visit?.key);
  const isFew = situations.filter(({ headline }) => headline).length <= FEW;
  const changeFilter = (value: string) => {
    setFilter(value);
    setVisit(undefined);
  };

  return (
    <section ref={board} class="board" aria-label="Circuits" tabIndex={-1}>
      {(situations.length > 1 || filter) && (
        <div class="top">
          <Shortcuts situations={ordered} isComplete={isComplete} onFollow={(key) => setVisit({ key })} />
          {(!isFew || filter) && <SearchBox label="Filter by name" value={filter} onChange={changeFilter} />}
        </div>
      )}
      {text && (
        <p class="quiet">
          Filtered by “<UserText>{text}</UserText>”: {figure(matching.length)} of {figure(situations.length)}.
        </p>
      )}
      <div class="cards">
        {shown.map((situation) => {
          const { key } = situation;
          const ownVisit = visit?.key === key ? visit : undefined;
          return situation.headline ? (
            <CircuitCard key={key} situation={situation} visit={ownVisit} startsUnfolded={isFew} />
          ) : (
            <OtherCard key={key} situation={situation} visit={ownVisit} />
          );
        })}
      </div>
      {matching.length > mostShown && (
        <button type="button" onClick={() => setMostShown(mostShown + PAGE)}>
          Show more ({figure(matching.length - mostShown)} not shown)
        </button>
      )}
    </section>
  );
}
