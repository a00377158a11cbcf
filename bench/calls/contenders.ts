export type Work = (context?: { readonly signal: AbortSignal }) => Promise<number>;
export type Guarded = () => Promise<unknown>;

/** `full` is a breaker, a 10 s timeout and a limit of 1,000; `bare` is the breaker alone. */
export type Protection = 'full' | 'bare';

const TIMEOUT = 10_000;
const CONCURRENCY = 1_000;
/** Longer than any measurement, so that an open circuit stays open. */
const COOLDOWN = 600_000;

export const CONTENDERS = {
  async recloser(work: Work, protection: Protection): Promise<Guarded> {
    const { createCircuit } = await import('recloser');
    const timeout = protection === 'full' && TIMEOUT;
    const circuit = createCircuit({ name: 'bench', timeout, cooldown: COOLDOWN });
    return () => circuit.run(work);
  },

  async opossum(work: Work, protection: Protection): Promise<Guarded> {
    const { default: CircuitBreaker } = await import('opossum');
    const options = protection === 'full' ? { timeout: TIMEOUT, capacity: CONCURRENCY } : { timeout: false as const };
    const breaker = new CircuitBreaker(work, { ...options, resetTimeout: COOLDOWN });
    return () => breaker.fire();
  },

  async cockatiel(work: Work, protection: Protection): Promise<Guarded> {
    const { bulkhead, ConsecutiveBreaker, circuitBreaker, handleAll, TimeoutStrategy, timeout, wrap } = await import(
      'cockatiel'
    );
    const breaker = circuitBreaker(handleAll, { halfOpenAfter: COOLDOWN, breaker: new ConsecutiveBreaker(5) });
    // Aggressive, since the other two also stop waiting for a call that ignores its signal.
    const policy =
      protection === 'full'
        ? wrap(breaker, bulkhead(CONCURRENCY), timeout(TIMEOUT, TimeoutStrategy.Aggressive))
        : breaker;
    return () => policy.execute(work);
  },
};

export type Contender = keyof typeof CONTENDERS;
