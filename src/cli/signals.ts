import { isatty } from 'node:tty';

export interface Signals {
  /** Resolves with the first signal that asks the process to stop. */
  readonly stopped: Promise<NodeJS.Signals>;
  /** Calls `reload` at each SIGHUP, and at once if one has come already. */
  onReload(reload: () => void): void;
}

/** The listeners are never removed. Under npm one Ctrl-C arrives twice, and the second must not end the draining. */
export function listenToSignals(): Signals {
  const terminals = [0, 1, 2].filter(isatty);
  let isReloadOwed = false;
  let reload = (): void => {
    isReloadOwed = true;
  };
  const stopped = new Promise<NodeJS.Signals>((stop) => {
    process.on('SIGINT', stop).on('SIGTERM', stop);
    // A terminal that closes sends SIGHUP too. The gateway must not outlive it unseen.
    process.on('SIGHUP', (signal) => (terminals.every(isatty) ? reload() : stop(signal)));
  });
  return {
    stopped,
    onReload(listener) {
      reload = listener;
      if (isReloadOwed) reload();
    },
  };
}
