// The top of a card, or a row of a group: all that can be seen while it is folded.
import type { ComponentChildren } from 'preact';
import type { Concern, GroupHeadline, Headline } from '../views.js';
import { count, duration, figure, sentence, timeOfDay } from '../wording.js';
import { CircuitButtons } from './circuit-actions.js';
import { ConcernList } from './concerns.js';
import { stateOf } from './situation.js';
import { UserText } from './user-text.js';

interface Props<Line> {
  readonly title: ComponentChildren;
  readonly headline: Line;
  readonly concerns: readonly Concern[];
}

/** A circuit's state and its reason, what needs a look, why it holds calls back, and its buttons. */
export function CircuitHeading({ title, headline, concerns }: Props<Headline>) {
  const { name, state, url, why, since, lasted, cause, holdTag, heldBack, concernDetails = [] } = headline;
  // The badge and the reason tell of a hold, or else of an outage.
  const untold = concerns.filter(({ kind }) => kind !== (holdTag ? 'held' : 'outage'));
  // The URL is only the first host's, and would be taken for that of the host in trouble.
  const showsUrl = url !== name && !concernDetails.some(({ part }) => part);
  return (
    <header class="heading">
      <span class="badge" data-state={state} data-severity={concernDetails[0]?.severity}>
        {sentence(holdTag ? `held ${state}` : state)}
      </span>
      <div class="title">
        {title}
        {url && showsUrl && <UserText>{url}</UserText>}
      </div>
      <p class="why">
        <span class="reason">
          <UserText>{why}</UserText>
        </span>
        <span>
          {since !== undefined && `since ${timeOfDay(since)}, `}for {duration(lasted)}
        </span>
        {cause && (
          <span>
            last failure: <UserText>{cause}</UserText>
          </span>
        )}
      </p>
      <ConcernList concerns={untold} under={name} />
      {heldBack && (
        <p class="held-back">
          <UserText>{heldBack.join(' ')}</UserText>
        </p>
      )}
      <CircuitButtons headline={headline} />
    </header>
  );
}

/** A group's counts by state. It has no buttons, since each of its circuits has its own. */
export function GroupHeading({ title, headline, concerns }: Props<GroupHeadline>) {
  const { closed, open, 'half-open': halfOpen } = headline.states;
  return (
    <header class="heading">
      <span class="badge group" data-state={stateOf(headline)} data-severity={headline.concernDetails?.[0]?.severity}>
        Group
      </span>
      <div class="title">{title}</div>
      <p class="why">
        {count(closed + open + halfOpen, 'circuit')}, of which {figure(closed)} closed
      </p>
      <ConcernList concerns={concerns} under={headline.name} />
    </header>
  );
}
