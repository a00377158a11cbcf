// The top of a card, or a row of a group: all that can be seen while it is folded.
import type { GroupHeadline, Headline } from '../views.js';
import { count, duration, figure, sentence, timeOfDay } from '../wording.js';
import { hold, release, reset } from './circuit-actions.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import type { View } from './keyed-list.js';
import { checkOutcome } from './outcome.js';
import { stateOf } from './situation.js';

export interface Heading<Line> {
  readonly headline: Line;
  readonly concerns: readonly string[];
}

/** A circuit's state and its reason, why it holds calls back, and its buttons. */
export function circuitHeading(title: HTMLElement, first: Headline): View<Heading<Headline>> {
  // An action applies to what is shown at the click.
  let shown = first;
  const { root, badge, titleLine, why, flags } = frame(title);
  const url = element('span', { class: 'url' });
  const [reason, age, cause] = [element('span', { class: 'reason' }), element('span'), element('span')];
  const heldBack = element('p', { class: 'held-back' });
  const holdButton = button('Hold…', () => hold(shown));
  const releaseButton = button('Release', () => release(shown), 'primary');
  const resetButton = button('Reset…', () => reset(shown));
  titleLine.append(url, flags);
  why.append(reason, age, cause);
  root.append(heldBack, element('div', { class: 'buttons' }, releaseButton, holdButton, resetButton));
  return {
    root,
    update({ headline, concerns }) {
      shown = headline;
      checkOutcome(headline);
      const { name, state, holdTag, since, lasted } = headline;
      const stateInWords = holdTag ? `held ${state}` : state;
      badge.dataset.state = state;
      badge.classList.toggle('troubled', holdTag !== undefined);
      setText(badge, sentence(stateInWords));
      showText(url, headline.url === name ? undefined : headline.url);
      showText(flags, concerns.filter((concern) => concern !== stateInWords).join(', '));
      setText(reason, headline.why);
      setText(age, `${since === undefined ? '' : `since ${timeOfDay(since)}, `}for ${duration(lasted)}`);
      showText(cause, headline.cause && `last failure: ${headline.cause}`);
      showText(heldBack, headline.heldBack?.join(' '));
      if (!holdTag) handOverFocus(releaseButton, holdButton);
      releaseButton.hidden = !holdTag;
    },
  };
}

/** A group's counts by state. It has no buttons, since each of its circuits has its own. */
export function groupHeading(title: HTMLElement): View<Heading<GroupHeadline>> {
  const { root, badge, titleLine, why, flags } = frame(title);
  titleLine.append(flags);
  badge.classList.add('group');
  setText(badge, 'Group');
  return {
    root,
    update({ headline, concerns }) {
      const { closed, open, 'half-open': halfOpen } = headline.states;
      badge.dataset.state = stateOf(headline);
      showText(flags, concerns.join(', '));
      setText(why, `${count(closed + open + halfOpen, 'circuit')}, of which ${figure(closed)} closed`);
    },
  };
}

function frame(title: HTMLElement) {
  const badge = element('span', { class: 'badge' });
  const titleLine = element('div', { class: 'title' }, title);
  const why = element('p', { class: 'why' });
  const root = element('header', { class: 'heading' }, badge, titleLine, why);
  return { root, badge, titleLine, why, flags: element('span', { class: 'flags' }) };
}
