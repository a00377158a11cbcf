import { CONCURRENCY, COOLDOWN, guarded, type Setup, TIMEOUT } from './contender.js';

/** `full` is a breaker, a timeout and a limit; `fallback` adds one; `bare` is the breaker alone. */
type Protection = 'full' | 'fallback' | 'bare';

export const standIn = (): string => 'a fallback';

export function opossum(protection: Protection = 'full'): Setup {
  const hasLimit = protection !== 'bare';
  const setup: Setup = async (work) => {
    const { default: CircuitBreaker } = await import('opossum');
    const options = hasLimit ? { timeout: TIMEOUT, capacity: CONCURRENCY } : { timeout: false as const };
    const breaker = new CircuitBreaker(work as () => Promise<unknown>, { ...options, resetTimeout: COOLDOWN });
    if (protection === 'fallback') breaker.fallback(standIn);
    return { call: () => breaker.fire() };
  };
  return guarded(setup, { hasLimit });
}

/** By default it aborts its signal after each success, which is costly. Its types, not its README, have the way out. */
export function cockatiel(protection: Protection = 'full', { abortOnReturn = true } = {}): Setup {
  const setup: Setup = async (work) => {
    const { bulkhead, ConsecutiveBreaker, circuitBreaker, fallback, handleAll, TimeoutStrategy, timeout, wrap } =
      await import('cockatiel');
    const breaker = circuitBreaker(handleAll, { halfOpenAfter: COOLDOWN, breaker: new ConsecutiveBreaker(5) });
    // Aggressive, since the other two also stop waiting for a call that ignores its signal.
    const full = wrap(
      breaker,
      bulkhead(CONCURRENCY),
      timeout(TIMEOUT, { strategy: TimeoutStrategy.Aggressive, abortOnReturn }),
    );
    const policy = { bare: breaker, full, fallback: wrap(fallback(handleAll, standIn), full) }[protection];
    return { call: () => policy.execute(work as () => Promise<unknown>) };
  };
  return guarded(setup, { hasLimit: protection !== 'bare' });
}
