// Says what came of the operator's last action, until it is dismissed or the next one replaces it.
import { button, element, setText } from './dom.js';

const message = element('span');
const dismiss = button('Dismiss', () => show('', 'none'));

export const outcome = element('div', { class: 'outcome', 'data-kind': 'none' });
outcome.append(element('p', { role: 'status' }, message), dismiss);

/** Emits `change` after each action, since the page is then out of date. */
export const actions = new EventTarget();

/** `action` resolves with what to tell the operator. */
export async function perform(action: () => Promise<string>): Promise<void> {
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
