export type Work = (context?: { readonly signal: AbortSignal }) => Promise<number>;
export type Guarded = () => Promise<unknown>;

/** `full` is a breaker, a 10 s timeout and a limit of 1,000; `fallback` adds one; `bare` is the breaker alone. */
export type Protection = 'full' | 'fallback' | 'bare';

const TIMEOUT = 10_000;
export const CONCURRENCY = 1_000;
/** Longer than any measurement, so that an open circuit stays open. */
const COOLDOWN = 600_000;

const standIn = (): number => 0;

export const CONTENDERS = {
  async recloser(work: Work, protection: Protection): Promise<Guarded> {
    const { createCircuit } = await import('recloser');
    const timeout = protection !== 'bare' && TIMEOUT;
    const circuit = createCircuit({ name: 'bench', timeout, limit: { concurrency: CONCURRENCY }, cooldown: COOLDOWN });
    return protection === 'fallback' ? () => circuit.run(work, { fallback: standIn }) : () => circuit.run(work);
  },

  async opossum(work: Work, protection: Protection): Promise<Guarded> {
    const { default: CircuitBreaker } = await import('opossum');
    const options = protection !== 'bare' ? { timeout: TIMEOUT, capacity: CONCURRENCY } : { timeout: false as const };
    const breaker = new CircuitBreaker(work, { ...options, resetTimeout: COOLDOWN });
    if (protection === 'fallback') breaker.fallback(standIn);
    return () => breaker.fire();
  },

  cockatiel: (work: Work, protection: Protection) => cockatiel(work, protection, true),

  /** By default it aborts its signal after each success, which is costly. Its types, not its README, have the way out. */
  'cockatiel, tuned': (work: Work, protection: Protection) => cockatiel(work, protection, false),
};

async function cockatiel(work: Work, protection: Protection, abortOnReturn: boolean): Promise<Guarded> {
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
  return () => policy.execute(work);
}

export type Contender = keyof typeof CONTENDERS;
