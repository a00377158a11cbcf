/** A binary heap. Its first item is the one with the lowest `at`, and of those the lowest `order`. */
export class Heap<Item extends { readonly at: number; readonly order: number }> {
  readonly #items: Item[] = [];

  get first(): Item | undefined {
    return this.#items[0];
  }

  push(item: Item): void {
    const items = this.#items;
    let index = items.length;
    while (index > 0) {
      const above = (index - 1) >> 1;
      const parent = items[above] as Item;
      if (!this.#precedes(item, parent)) break;
      items[index] = parent;
      index = above;
    }
    items[index] = item;
  }

  pop(): Item | undefined {
    const items = this.#items;
    const first = items[0];
    const last = items.pop();
    if (!last || items.length === 0) return first;
    let index = 0;
    for (let below = 1; below < items.length; below = 2 * index + 1) {
      if (below + 1 < items.length && this.#precedes(items[below + 1] as Item, items[below] as Item)) below++;
      const child = items[below] as Item;
      if (!this.#precedes(child, last)) break;
      items[index] = child;
      index = below;
    }
    items[index] = last;
    return first;
  }

  #precedes(a: Item, b: Item): boolean {
    return a.at < b.at || (a.at === b.at && a.order < b.order);
  }
}
