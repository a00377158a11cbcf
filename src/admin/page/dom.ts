// The only ways in which the page makes or changes nodes. None of them parses markup, so text always stays text.

type Tags = HTMLElementTagNameMap;

export function element<Tag extends keyof Tags>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: (Node | string)[]
): Tags[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function button(label: string, onClick: () => void, className = ''): HTMLButtonElement {
  const node = element('button', { type: 'button', class: className }, label);
  node.addEventListener('click', onClick);
  return node;
}

export function searchBox(label: string, onInput: () => void): HTMLInputElement {
  const node = element('input', { type: 'search', placeholder: label, 'aria-label': label, maxlength: '2048' });
  node.addEventListener('input', onInput);
  return node;
}

/** Leaves equal text alone, since to replace it would clear the reader's selection. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** As `setText`, and hides the element while it has nothing to say. */
export function showText(node: HTMLElement, text: string | undefined): void {
  node.hidden = !text;
  setText(node, text ?? '');
}

/** Call before a control goes away, so that a keyboard's place on the page is not lost with it. */
export function handOverFocus(leaving: HTMLElement, nextFocus: HTMLElement): void {
  if (leaving.contains(document.activeElement)) nextFocus.focus({ preventScroll: true });
}
