/** A part of the page that is made once, and then updated in place. */
export interface View<Data> {
  readonly root: HTMLElement;
  update(data: Data): void;
  dispose?(): void;
}

/** Keeps a view for each item. One whose item stays is not remade, so its focus and selection survive a refresh. */
export class KeyedList<Item, ItemView extends View<Item> = View<Item>> {
  readonly root: HTMLElement;
  readonly views = new Map<string, ItemView>();
  readonly #keyOf: (item: Item) => string;
  readonly #create: (item: Item) => ItemView;

  constructor(root: HTMLElement, keyOf: (item: Item) => string, create: (item: Item) => ItemView) {
    this.root = root;
    this.#keyOf = keyOf;
    this.#create = create;
  }

  update(items: readonly Item[]): void {
    const wanted = new Map(items.map((item) => [this.#keyOf(item), item]));
    for (const [key, view] of this.views) {
      if (wanted.has(key)) continue;
      view.dispose?.();
      view.root.remove();
      this.views.delete(key);
    }

    let place = this.root.firstElementChild;
    for (const [key, item] of wanted) {
      const view = this.views.get(key) ?? this.#create(item);
      this.views.set(key, view);
      if (view.root === place) place = place.nextElementSibling;
      else this.root.insertBefore(view.root, place);
      view.update(item);
    }
  }
}
