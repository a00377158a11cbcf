import { useEffect, useState } from 'preact/hooks';

const PAUSE_MS = 1_000;

export interface Polled<Data> {
  /** The latest answer. It stays while reads fail, and while the first read for new inputs is on its way. */
  readonly data?: Data | undefined;
  /** Why the latest read failed. The next read that succeeds clears it, and so does a change of inputs. */
  readonly error?: Error | undefined;
}

const refreshes = new EventTarget();

/** Makes every poll read at once, since what the page shows is known to be out of date. */
export function refreshAll(): void {
  refreshes.dispatchEvent(new Event('refresh'));
}

// A tab in the background has its timers slowed, to as little as one a minute.
document.addEventListener('visibilitychange', refreshAll);

/**
 * Calls `read` again `pause` milliseconds after each answer, and at once when one of `inputs` changes. It does not poll while `read` is missing.
 * Only the latest read is shown, so a slow answer never undoes a newer one.
 */
export function usePolled<Data>(
  read: (() => Promise<Data>) | undefined,
  inputs: readonly unknown[],
  pause = PAUSE_MS,
): Polled<Data> {
  const [polled, setPolled] = useState<Polled<Data>>({});
  useEffect(() => {
    setPolled((last) => (last.error ? { data: last.data } : last));
    if (!read) return undefined;
    let latest = 0;
    let timer: number | undefined;
    const poll = async () => {
      clearTimeout(timer);
      const turn = ++latest;
      const result: Polled<Data> = await read().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (turn !== latest) return;
      setPolled(({ data }) => ({ data, ...result }));
      timer = window.setTimeout(poll, pause);
    };
    refreshes.addEventListener('refresh', poll);
    void poll();
    return () => {
      latest++;
      clearTimeout(timer);
      refreshes.removeEventListener('refresh', poll);
    };
  }, [read === undefined, ...inputs]);
  return polled;
}
