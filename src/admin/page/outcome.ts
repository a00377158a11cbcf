// Says what came of the operator's last action, until it is dismissed, replaced, or no longer true.
import type { Headline } from '../views.js';
import { button, element, setText } from './dom.js';

const message = element('span');
const dismiss = button('Dismiss', () => show('', 'none'));

export const outcome = element('div', { class: 'outcome', 'data-kind': 'none' });
outcome.append(element('p', { role: 'status' }, message), dismiss);

/** Emits `change` after each action, since the page is then out of date. */
export const actions = new EventTarget();

let isStillTrue: ((headline: Headline) => boolean) | undefined;

/** Makes the message about to be shown last only while `check` passes for each circuit on the page. */
export function showOnlyWhile(check: (headline: Headline) => boolean): void {
  isStillTrue = check;
}

export function checkOutcome(headline: Headline): void {
  if (isStillTrue?.(headline) !== false) return;
  isStillTrue = undefined;
  show('', 'none');
}

/** `action` resolves with what to tell the operator. */
export async function perform(action: () => Promise<string>): Promise<void> {
  isStillTrue = undefined;
  show('Working…', 'busy');
  try {
    show(await action(), 'done');
  } catch (error) {
    show(`Failed: ${(error as Error).message}`, 'failed');
  }
  actions.dispatchEvent(new Event('change'));
}

function show(text: string, kind: 'none' | 'busy' | 'done' | 'failed'): void {
  setText(message, text);
  outcome.dataset.kind = kind;
}
