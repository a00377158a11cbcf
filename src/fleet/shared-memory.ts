import { type MemoryRecord, memoryName, parseRecord, pooled } from './memory-record.js';
import type { Receiver, RecordReading, StoreClient, Subscriber } from './store-client.js';

/** An older record says too little about the service as it is now. */
const KEPT_FOR = 86_400_000;

/**
 * One process's copy of its fleet's `MemoryRecord`. When the fleet opens, the processes pool their own
 * records in it. The record is read once at the start, and otherwise only during an outage.
 */
export class SharedMemory implements Subscriber {
  readonly name: string;
  readonly #client: StoreClient;
  #stored: MemoryRecord | undefined;
  /** This process's own record, until the store has it or has enough without it. */
  #offer: MemoryRecord | undefined;
  #isFollowing = false;
  #isWriting = false;

  constructor(circuit: string, client: StoreClient) {
    this.name = memoryName(circuit);
    this.#client = client;
    client.readSoon(this);
  }

  /** `now` is in fleet time. */
  recall(now: number): MemoryRecord | undefined {
    const record = this.#withOffer();
    return record && now - record.at < KEPT_FOR ? record : undefined;
  }

  /** An outage has begun, or this process has started in one. */
  follow(offer: MemoryRecord | undefined): void {
    this.#offer = offer;
    if (!this.#isFollowing) this.#client.subscribe(this);
    this.#isFollowing = true;
  }

  stopFollowing(): void {
    if (this.#isFollowing) this.#client.unsubscribe(this);
    this.#isFollowing = false;
  }

  /** A read or write that fails is left to the next poll. The circuit's own session reports the store's errors. */
  expectReading(): Receiver {
    return (result) => {
      if ('record' in result && !this.#isWriting) void this.#sync(result);
    };
  }

  async #sync({ record }: RecordReading): Promise<void> {
    const stored = record && parseRecord(record.document);
    if (stored === 'newer') return;
    this.#stored = stored;
    const [offer, next] = [this.#offer, this.#withOffer()];
    if (next === stored) this.#offer = undefined;
    if (next === stored || !this.#isFollowing) return;

    const version = crypto.randomUUID();
    this.#isWriting = true;
    const result = await this.#client.write({
      name: this.name,
      expected: record?.version,
      next: { version, document: JSON.stringify(next) },
      announce: true,
    });
    this.#isWriting = false;
    // After a lost race, the winner's announcement or the next poll brings the next try.
    if ('error' in result || result.record?.version !== version) return;
    this.#stored = next;
    if (this.#offer === offer) this.#offer = undefined;
  }

  #withOffer(): MemoryRecord | undefined {
    const [stored, offer] = [this.#stored, this.#offer];
    if (!stored || !offer) return stored ?? offer;
    if (stored.epoch === offer.epoch) return pooled(stored, offer);
    return stored.epoch > offer.epoch ? stored : offer;
  }
}
