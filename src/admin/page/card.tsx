import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { figure } from '../wording.js';
import { BacklogPanel } from './backlog/backlog-panel.js';
import { CardBody } from './card-body.js';
import { ConcernList } from './concerns.js';
import { FactList } from './fact-list.js';
import { CircuitHeading, GroupHeading } from './heading.js';
import { type CircuitSituation, type OtherSituation, rankOf } from './situation.js';
import { useSight } from './use-sight.js';
import { spellOutControls, UserText } from './user-text.js';

interface Props<Shown> {
  readonly situation: Shown;
  /** Each new value takes the reader to the card. */
  readonly visit: object | undefined;
}

/** All about one circuit or group. Its body is made when it first comes into sight, and read only while it is there. */
export function CircuitCard({
  situation,
  visit,
  startsUnfolded,
}: Props<CircuitSituation> & { startsUnfolded: boolean }) {
  const { name, headline, concerns } = situation;
  const card = useRef<HTMLElement>(null);
  const sight = useSight(card, 0.5);
  const rank = rankOf(concerns);
  const [isUnfolded, setUnfolded] = useState(startsUnfolded || rank > 0);

  // An outage's probes leave the rank as it is, so a card that the operator has folded stays so.
  const lastRank = useRef(rank);
  useLayoutEffect(() => {
    if (rank > lastRank.current) setUnfolded(true);
    lastRank.current = rank;
  }, [rank]);
  useLayoutEffect(() => {
    if (!visit) return;
    setUnfolded(true);
    goTo(card.current);
  }, [visit]);

  const title = (
    <h2>
      <button type="button" class="toggle" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
        <UserText>{name}</UserText>
      </button>
    </h2>
  );
  return (
    <article
      ref={card}
      class="card circuit"
      aria-label={spellOutControls(name)}
      tabIndex={-1}
      data-severity={concerns[0]?.severity}
    >
      {'states' in headline ? (
        <GroupHeading title={title} headline={headline} concerns={concerns} />
      ) : (
        <CircuitHeading title={title} headline={headline} concerns={concerns} />
      )}
      {isUnfolded && sight !== 'never' && <CardBody situation={situation} isInSight={sight === 'in'} />}
    </article>
  );
}

export function OtherCard({ situation: { name, note, concerns, backlogs, routes }, visit }: Props<OtherSituation>) {
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => visit && goTo(card.current), [visit]);
  return (
    <article ref={card} class="card other" aria-label={name} tabIndex={-1} data-severity={concerns[0]?.severity}>
      <h2>{name}</h2>
      <p class="quiet">{note}</p>
      <ConcernList concerns={concerns} under={name} />
      {routes && <FactList facts={routes.map(({ route, count }) => ({ label: route, value: figure(count) }))} />}
      {backlogs.map((backlog) => (
        <BacklogPanel key={backlog.name} backlog={backlog} />
      ))}
    </article>
  );
}

function goTo(card: HTMLElement | null): void {
  (card?.querySelector<HTMLElement>('.toggle') ?? card)?.focus({ preventScroll: true });
  card?.scrollIntoView();
}
