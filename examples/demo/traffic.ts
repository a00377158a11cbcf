// The callers: plain fetch at a steady rate, with no retries, which does not slow down when the service does.

export const EVENTS_A_SECOND = 40;
export const READS_A_SECOND = 10;

/** Sends events and reads from the moment it is made, and remembers the statuses that they got. */
export class Traffic {
  /** The id of every event sent. */
  readonly sent: number[] = [];
  /** The id of every event that got a 202. */
  readonly queued: number[] = [];
  readonly statuses = { events: [] as number[], reads: [] as number[] };
  readonly #underWay = new Set<Promise<void>>();
  readonly #timers: NodeJS.Timeout[];

  constructor(url: string) {
    this.#timers = [
      setInterval(() => this.#track(this.#sendEvent(url)), 1_000 / EVENTS_A_SECOND),
      setInterval(() => this.#track(this.#read(url)), 1_000 / READS_A_SECOND),
    ];
  }

  /** Stops, and waits for the calls under way. */
  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    await Promise.all(this.#underWay);
  }

  #track(call: Promise<void>): void {
    this.#underWay.add(call);
    void call.then(() => this.#underWay.delete(call));
  }

  async #sendEvent(url: string): Promise<void> {
    const id = this.sent.length + 1;
    this.sent.push(id);
    const status = await postEvent(url, id);
    this.statuses.events.push(status);
    if (status === 202) this.queued.push(id);
  }

  async #read(url: string): Promise<void> {
    this.statuses.reads.push(await statusOf(`${url}/orders/1`));
  }
}

export function postEvent(url: string, id: number): Promise<number> {
  const headers = { 'Content-Type': 'application/json' };
  return statusOf(`${url}/events`, { method: 'POST', headers, body: JSON.stringify({ id, type: 'order.paid' }) });
}

/** 0 if there was no answer. */
async function statusOf(url: string, init?: RequestInit): Promise<number> {
  try {
    const response = await fetch(url, init);
    await response.arrayBuffer();
    return response.status;
  } catch {
    return 0;
  }
}
