import type { RefObject } from 'preact';
import { useEffect, useState } from 'preact/hooks';

/** With `out`, the element has been in sight before. */
type Sight = 'never' | 'in' | 'out';

/** Whether an element is in sight. It looks so many `screens` ahead, so that content is ready when it is scrolled to. */
export function useSight(element: RefObject<HTMLElement | null>, screens: number): Sight {
  const [sight, setSight] = useState<Sight>('never');
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => setSight((last) => (entries.at(-1)?.isIntersecting ? 'in' : last === 'never' ? last : 'out')),
      { rootMargin: `${100 * screens}%` },
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [element, screens]);
  return sight;
}
