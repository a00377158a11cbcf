import Opossum from 'opossum';
import type { CallContext } from 'recloser';
import type { Timer, World } from '../recovery/world.js';

type Action = (context: CallContext) => Promise<void>;

/** A breaker with its default settings, in a world's time. */
export interface Guard {
  call(action: Action): Promise<void>;
  dispose(): void;
}

/** The model reads a call's context only to hang, which a service that restarts does not do. */
const NO_CONTEXT = {} as CallContext;

export const GUARDS = {
  Recloser(world: World): Guard {
    const circuit = world.circuit();
    return { call: (action) => circuit.run(action), dispose: () => void circuit.dispose() };
  },

  opossum(world: World): Guard {
    const restoreTimers = takeOverTimers(world);
    const breaker = new Opossum((action: Action) => action(NO_CONTEXT));
    return {
      call: (action) => breaker.fire(action),
      dispose() {
        breaker.shutdown();
        restoreTimers();
      },
    };
  },
};

/** opossum takes no clock. A world never yields to the event loop, so nothing else meets these globals while it runs. */
function takeOverTimers(world: World): () => void {
  const real = { setTimeout, clearTimeout, setInterval, clearInterval };
  const { now } = Date;
  const repeat = (callback: () => void, ms: number): { next: Timer } => {
    const tick = (): void => {
      interval.next = world.after(ms, tick);
      callback();
    };
    const interval = { next: world.after(ms, tick) };
    return interval;
  };
  Object.assign(globalThis, {
    setTimeout: (callback: () => void, ms: number) => world.after(ms, callback),
    clearTimeout: (timer?: Timer) => world.cancel(timer),
    setInterval: repeat,
    clearInterval: (interval?: { next: Timer }) => world.cancel(interval?.next),
  });
  Date.now = () => world.now;
  return () => {
    Object.assign(globalThis, real);
    Date.now = now;
  };
}
