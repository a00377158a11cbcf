import { useToken } from './client.js';
import { element, handOverFocus, showText } from './dom.js';

/** Asks for the admin token, and calls `onGiven` when there is one to try. */
export class TokenForm {
  readonly root = element('form', { class: 'card token', hidden: '' });
  // Its pattern is what a header can carry. It has no name, so that no submission could put it in a URL.
  readonly #input = element('input', {
    type: 'password',
    required: '',
    pattern: '[ -~]+',
    title: 'A token has only ASCII letters, digits and signs.',
    autocomplete: 'current-password',
  });
  readonly #problem = element('p', { class: 'problem', role: 'alert', hidden: '' });
  #hasTried = false;

  constructor(onGiven: () => void) {
    this.root.append(
      element('label', { class: 'field' }, 'Admin token', this.#input),
      element('p', { class: 'quiet' }, 'The page keeps it until it is closed or reloaded.'),
      this.#problem,
      element('button', { class: 'primary' }, 'Sign in'),
    );
    this.root.addEventListener('submit', (event) => {
      event.preventDefault();
      useToken(this.#input.value.trim());
      this.#hasTried = true;
      showText(this.#problem, undefined);
      onGiven();
    });
  }

  ask(): void {
    showText(this.#problem, this.#hasTried ? 'The admin port did not accept that token.' : undefined);
    if (!this.root.hidden) return;
    this.root.hidden = false;
    this.#input.focus();
  }

  /** Hides the form, and gives the focus that it had to `next`. */
  dismiss(next: HTMLElement): void {
    handOverFocus(this.root, next);
    this.root.hidden = true;
    this.#input.value = '';
  }
}
