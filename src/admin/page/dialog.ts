import { button, element } from './dom.js';

export interface Question {
  readonly title: string;
  readonly content: readonly (Node | string)[];
  /** The label of the button that goes ahead. */
  readonly verb: string;
  readonly isDestructive?: boolean;
}

/** Asks in a modal dialog, which no refresh touches. Resolves with whether to go ahead. */
export function confirmed({ title, content, verb, isDestructive }: Question): Promise<boolean> {
  // Cancel comes first, so that it has the focus where there is nothing to fill in.
  const cancel = button('Cancel', () => dialog.close());
  const proceed = element('button', { class: isDestructive ? 'danger' : 'primary' }, verb);
  const form = element('form', {}, element('h2', {}, title), ...content);
  form.append(element('div', { class: 'buttons' }, cancel, proceed));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    dialog.close('proceed');
  });

  const dialog = element('dialog', { 'aria-label': title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue === 'proceed');
    });
  });
}
