// Real circuits in virtual time, over a store in memory that counts what it is asked to do.
import { setImmediate as settled } from 'node:timers/promises';
import { type Circuit, createCircuit } from 'recloser';
import { type ManualClock, manualClock } from 'recloser/testing';
import { fleetStore } from '../../dist/fleet/fleet-store.js';
import type { FleetRecord, FleetStorage, Reading, Write } from '../../dist/fleet/store.js';
import { randomOf } from '../../dist/support/clock.js';

const CALL_EVERY = 200;
const CALL_TAKES = 10;
const LONGEST_TRIP = 3;
const OUTAGE = new Error('connection reset');

export interface Load {
  reads: number;
  writes: number;
  lostRaces: number;
  /** Of documents, in both directions. */
  bytes: number;
  /** Calls that reached the service. */
  calls: number;
}

const noLoad = (): Load => ({ reads: 0, writes: 0, lostRaces: 0, bytes: 0, calls: 0 });

export class SimulatedFleet {
  readonly circuits: Circuit[] = [];
  isServiceUp = true;
  readonly #clock: ManualClock;
  readonly #watchers = new Set<(name: string) => void>();
  readonly #records = new Map<string, FleetRecord>();
  #load = noLoad();

  /** The processes start within a second of each other. */
  constructor(size: number, seed: number) {
    this.#clock = manualClock(0, { seed });
    for (let n = 0; n < size; n++) void this.#runProcess();
  }

  /** Lets `ms` pass, or less if `until` comes true. Gives the time that passed, and the load in it. */
  async pass(ms: number, until = () => false): Promise<Load & { ms: number }> {
    this.#load = noLoad();
    let passed = 0;
    for (; passed < ms && !until(); passed++) {
      this.#clock.advance(1);
      await settled();
    }
    return { ...this.#load, ms: passed };
  }

  async #runProcess(): Promise<void> {
    await this.#sleep(randomOf(this.#clock) * 1_000);
    const circuit = createCircuit({ name: 'orders', clock: this.#clock, store: fleetStore(this.#storage()) });
    this.circuits.push(circuit);
    await circuit.ready();
    for (;;) {
      await this.#sleep(CALL_EVERY * (0.5 + randomOf(this.#clock)));
      circuit.run(() => this.#callService()).catch(() => {});
    }
  }

  async #callService(): Promise<void> {
    this.#load.calls++;
    await this.#sleep(CALL_TAKES);
    if (!this.isServiceUp) throw OUTAGE;
  }

  #storage(): FleetStorage {
    return {
      read: (names, known = []) => this.#exchange(names, known, () => this.#load.reads++),
      compareAndSet: (writes) =>
        this.#exchange(
          writes.map(({ name }) => name),
          writes.map(({ next }) => next),
          () => {
            for (const write of writes) this.#write(write);
          },
        ),
      watch: (onChange) => {
        this.#watchers.add(onChange);
        return () => this.#watchers.delete(onChange);
      },
    };
  }

  #write({ name, expected, next, announce }: Write): void {
    this.#load.writes++;
    this.#load.bytes += next.document.length;
    if (this.#records.get(name)?.version !== expected) {
      this.#load.lostRaces++;
      return;
    }
    this.#records.set(name, next);
    if (announce) for (const watcher of this.#watchers) void this.#travel().then(() => watcher(name));
  }

  /** As in a real store, the documents that the process has are not sent to it. */
  async #exchange(
    names: readonly string[],
    known: readonly (FleetRecord | undefined)[],
    operation: () => void,
  ): Promise<Reading> {
    await this.#travel();
    operation();
    const records = names.map((name) => this.#records.get(name));
    for (const [index, record] of records.entries())
      if (record && record !== known[index]) this.#load.bytes += record.document.length;
    const reading = { now: this.#clock.now(), records };
    await this.#travel();
    return reading;
  }

  #travel(): Promise<void> {
    return this.#sleep(randomOf(this.#clock) * LONGEST_TRIP);
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#clock.setTimeout(resolve, Math.ceil(ms)));
  }
}
