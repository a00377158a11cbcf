/** An item carries its own links, so it can be in one list at a time. */
export interface Link<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue from which any item can leave in constant time, and which allocates nothing. */
export class LinkedList<T extends Link<T>> {
  first: T | undefined;
  last: T | undefined;
  size = 0;

  push(item: T): void {
    item.previous = this.last;
    if (this.last) this.last.next = item;
    else this.first = item;
    this.last = item;
    this.size++;
  }

  /** Returns false if the item is in no list. It must not be in another list. */
  remove(item: T): boolean {
    const { previous, next } = item;
    if (!previous && this.first !== item) return false;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    item.previous = undefined;
    item.next = undefined;
    this.size--;
    return true;
  }
}
