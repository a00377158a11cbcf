/** Keeps the card under the pointer where it is while things above it grow, so that a click lands where it was aimed. */
export class Steadier {
  readonly #cards: HTMLElement;
  /** The card under the pointer, and how far down the document it was. */
  #anchor: { readonly card: Element; top: number } | undefined;

  constructor(cards: HTMLElement) {
    this.#cards = cards;
    cards.addEventListener('pointerover', ({ target }) => {
      const card = (target as Element).closest('.member, .card');
      if (card && card !== this.#anchor?.card) this.#anchor = { card, top: topOf(card) };
    });
    cards.addEventListener('pointerleave', () => {
      this.#anchor = undefined;
    });
    requestAnimationFrame(() => new ResizeObserver(() => this.#follow()).observe(cards.closest('main') ?? cards));
  }

  /** Whether the operator is at work among the cards, which must then keep their order. */
  get isInUse(): boolean {
    const isPointedAt = this.#anchor !== undefined || this.#cards.matches(':hover');
    return isPointedAt || document.querySelector('dialog, .cards :focus-visible') !== null;
  }

  #follow(): void {
    const anchor = this.#anchor;
    if (!anchor?.card.isConnected) return;
    const top = topOf(anchor.card);
    const shift = top - anchor.top;
    anchor.top = top;
    if (shift === 0) return;
    // A short page could not scroll that far.
    document.body.style.minHeight = `calc(100vh + ${Math.max(0, scrollY + shift)}px)`;
    scrollBy(0, shift);
  }
}

function topOf(node: Element): number {
  return Math.round(node.getBoundingClientRect().top + scrollY);
}
