/** These come and go above the page. When one goes, the focus returns to where it was before. */
const PASSING = 'dialog, .outcome';

/**
 * A browser drops the focus when its element is moved or removed, and a keyboard's user must then start from the top.
 * This gives it back to the element, or else to the nearest one around it that has a `tabindex`.
 */
export function keepFocus(): void {
  /** The focused element, and then its ancestors. */
  let trail: HTMLElement[] = [];
  const isPassing = ({ target }: Event) => (target as Element).closest(PASSING) !== null;

  document.addEventListener('focusin', (event) => {
    if (isPassing(event)) return;
    trail = event
      .composedPath()
      .filter(
        (node): node is HTMLElement =>
          node instanceof HTMLElement && (node === event.target || node.hasAttribute('tabindex')),
      );
  });
  // A press on nothing in particular gives up the focus on purpose.
  document.addEventListener('mousedown', (event) => {
    if (!isPassing(event) && !trail[0]?.contains(event.target as Node)) trail = [];
  });

  new MutationObserver(() => {
    if (document.activeElement !== document.body) return;
    trail.find((element) => element.isConnected)?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
