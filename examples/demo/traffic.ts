// The callers: plain fetch at a steady rate, which does not slow down when the service does.

/** What one caller got, and how many milliseconds it waited. */
export interface Call {
  readonly status: number;
  readonly waited: number;
}

/** Starts calling. The function that it returns stops, and waits for the calls under way. */
export function startTraffic(url: string, perSecond: number, report: (call: Call) => void): () => Promise<void> {
  const underWay = new Set<Promise<void>>();
  let id = 0;

  const timer = setInterval(() => {
    const call = getOrder(url, ++id)
      .then(report)
      .finally(() => underWay.delete(call));
    underWay.add(call);
  }, 1_000 / perSecond);

  return async () => {
    clearInterval(timer);
    await Promise.all(underWay);
  };
}

async function getOrder(url: string, id: number): Promise<Call> {
  const start = performance.now();
  const response = await fetch(`${url}/orders/${id}`);
  await response.arrayBuffer();
  return { status: response.status, waited: performance.now() - start };
}
