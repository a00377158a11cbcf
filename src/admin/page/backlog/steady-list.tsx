import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

interface Props<Item> {
  readonly items: readonly Item[];
  readonly itemClass?: string;
  keyOf(item: Item): string;
  children(item: Item): ComponentChildren;
}

/**
 * A list whose rows keep their places while the pointer is on it. Meanwhile each row is still updated, a row that has
 * left `items` is dimmed, and new rows wait.
 */
export function SteadyList<Item>({ items, itemClass, keyOf, children }: Props<Item>) {
  const [held, setHeld] = useState<readonly Item[]>();
  const current = new Map(items.map((item) => [keyOf(item), item]));
  return (
    <ul onPointerMove={() => setHeld(held ?? items)} onPointerLeave={() => setHeld(undefined)}>
      {(held ?? items).map((item) => {
        const latest = current.get(keyOf(item));
        return (
          <li key={keyOf(item)} class={itemClass} data-gone={latest ? undefined : ''}>
            {children(latest ?? item)}
          </li>
        );
      })}
    </ul>
  );
}
