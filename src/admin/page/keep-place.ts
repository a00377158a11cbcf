// The page changes each second. What the operator is aiming at, or has just touched, must stay where it is.
import type { RefObject } from 'preact';
import { useRef } from 'preact/hooks';

const ANCHORS = '.buttons, li:not(.changes li), tr, .card';
const IN_USE = ':is(.cards, li, nav button):hover, :is(.cards, li) :focus-visible';
/** Long enough for an action to end, and for its card to be sorted anew. */
const TOUCH_HOLDS_MS = 5_000;

/** A touch screen goes on matching `:hover` long after the finger has gone. */
let isTouch = false;

/** Scrolls the page by as much as the element under the pointer, or under the last touch, has moved. */
export function keepPlace(): void {
  /** That element and those around it, in case it goes, each with how far down the document it was. */
  let anchors: { readonly element: Element; top: number }[] = [];
  let touchedAt = 0;

  const anchorTo = (elements: Element[]) => {
    anchors = elements.map((element) => ({ element, top: topOf(element) }));
    // The browser's own anchoring would scroll a second time.
    document.body.style.overflowAnchor = anchors.length > 0 ? 'none' : '';
  };
  const noteTouch = () => {
    touchedAt = performance.now();
  };
  document.addEventListener('pointerover', (event) => {
    isTouch = event.pointerType === 'touch';
    noteTouch();
    if ((event.target as Element).closest('dialog')) return;
    anchorTo(event.composedPath().filter((node): node is Element => node instanceof Element && node.matches(ANCHORS)));
  });
  document.addEventListener('close', noteTouch, { capture: true });
  // The touch has become a scroll.
  document.addEventListener('pointercancel', () => anchorTo([]));
  document.documentElement.addEventListener('pointerleave', () => isTouch || anchorTo([]));

  const follow = () => {
    if (isTouch && !isDialogOpen() && performance.now() - touchedAt > TOUCH_HOLDS_MS) anchorTo([]);
    anchors = anchors.filter(({ element }) => element.isConnected);
    const [nearest] = anchors;
    const shift = nearest ? topOf(nearest.element) - nearest.top : 0;
    for (const anchor of anchors) anchor.top = topOf(anchor.element);
    if (shift === 0) return;
    // A short page could not scroll that far.
    document.body.style.minHeight = `calc(100vh + ${Math.max(0, scrollY + shift)}px)`;
    scrollBy(0, shift);
  };
  new MutationObserver(follow).observe(document.body, { childList: true, characterData: true, subtree: true });
}

function topOf(element: Element): number {
  return Math.round(element.getBoundingClientRect().top + scrollY);
}

function isDialogOpen(): boolean {
  return document.querySelector('dialog') !== null;
}

/**
 * Puts the highest ranks first. Apart from that, each item keeps the place that it had, and new ones come last.
 * No item changes places while a mouse or a keyboard is at work on a control or a card in `list`.
 */
export function useSteadyOrder<Item>(
  items: readonly Item[],
  list: RefObject<HTMLElement | null>,
  keyOf: (item: Item) => string,
  rankOf: (item: Item) => number,
): Item[] {
  const places = useRef(new Map<string, number>());
  const isInUse = isDialogOpen() || (!isTouch && list.current?.querySelector(IN_USE));
  const placeOf = (item: Item) => places.current.get(keyOf(item)) ?? places.current.size;
  const ordered = items.toSorted(
    (one, other) => (isInUse ? 0 : rankOf(other) - rankOf(one)) || placeOf(one) - placeOf(other),
  );
  places.current = new Map(ordered.map((item, place) => [keyOf(item), place]));
  return ordered;
}
