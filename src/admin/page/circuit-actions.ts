import type { CircuitChange, Headline } from '../views.js';
import { duration } from '../wording.js';
import { api } from './client.js';
import { confirmed } from './dialog.js';
import { element } from './dom.js';
import { perform, showOnlyWhile } from './outcome.js';

const HOLD_MINUTES = [1, 5, 15, 60, 240, 1_440];
/** A hold that ends by itself cannot be forgotten. */
const USUAL_HOLD_MINUTES = 15;
const LONGEST_REASON = 1_000;
const SHOWN_AT_LEAST_MS = 2_000;

export async function hold(shown: Headline): Promise<void> {
  const { name, holdTag } = shown;
  const open = element('input', { type: 'radio', name: 'state', checked: '' });
  const closed = element('input', { type: 'radio', name: 'state' });
  const lengths = element('select');
  for (const minutes of HOLD_MINUTES) lengths.add(new Option(duration(minutes * 60_000), String(minutes)));
  lengths.add(new Option('Until released', ''));
  lengths.value = String(USUAL_HOLD_MINUTES);
  const why = element('input', { maxlength: String(LONGEST_REASON), placeholder: 'Optional', autocomplete: 'off' });
  // A hold in force is being extended or changed, so the form starts from it.
  if (holdTag) why.value = shown.why;
  closed.checked = holdTag !== undefined && shown.state === 'closed';
  const content = [
    ...(holdTag
      ? [element('p', { class: 'quiet' }, 'This replaces the hold in force. The time counts from now.')]
      : []),
    choice(open, 'Open', 'Refuse every call, and pause the replay.'),
    choice(closed, 'Closed', 'Let calls through, however many fail.'),
    element('label', { class: 'field' }, 'For how long', lengths),
    element('label', { class: 'field' }, 'Why', why),
  ];
  if (!(await confirmed({ title: `Hold ${name}`, content, verb: 'Hold' }))) return;

  const state = open.checked ? 'open' : 'closed';
  const length = lengths.value ? Number(lengths.value) * 60_000 : undefined;
  // Without a reason, a hold that is extended keeps its start.
  const isExtension = holdTag && state === shown.state && why.value === shown.why;
  const reason = isExtension ? undefined : why.value.trim() || undefined;
  await change(
    api.hold(shown, { state, for: length, reason }),
    `${name} is held ${state} ${length ? `for ${duration(length)}` : 'until it is released'}.`,
  );
}

function choice(radio: HTMLInputElement, label: string, effect: string): HTMLElement {
  return element('label', { class: 'choice' }, radio, element('b', {}, label), element('span', {}, effect));
}

export function release(shown: Headline): Promise<void> {
  return change(api.release(shown), `${shown.name} is released.`);
}

export async function reset(shown: Headline): Promise<void> {
  const { name } = shown;
  const effect = 'This closes the circuit without a probe, and clears its counts. A hold stays until it is released.';
  if (!(await confirmed({ title: `Reset ${name}?`, content: [element('p', {}, effect)], verb: 'Reset' }))) return;
  await change(api.reset(shown), `${name} is reset.`);
}

function change(request: Promise<CircuitChange>, result: string): Promise<void> {
  const caveat = 'The state store has not confirmed it, so other processes may not know.';
  return perform(async () => {
    const { name, holdTag, flushed } = await request;
    const doneAt = performance.now();
    showOnlyWhile((headline) => {
      // For a moment yet, the page may show a reading from before the action.
      if (headline.name !== name || performance.now() - doneAt < SHOWN_AT_LEAST_MS) return true;
      return headline.holdTag?.split('.')[0] === holdTag?.split('.')[0];
    });
    return flushed ? result : `${result} ${caveat}`;
  });
}
