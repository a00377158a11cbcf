import type { CallContext } from 'recloser';
import { type Outage, Service } from '../recovery/service.js';
import type { OrderEvent } from './outbox.js';
import { DOWN_AT, END_AT, eventsDue, type Profile, UP_AT } from './scenario.js';
import { WallClockWorld } from './wall-clock-world.js';

/** What the service saw. Each series has a value for every `STEP`. */
export interface Timeline {
  /** 0 while it is down. */
  workers: number[];
  /** The most calls that it held at once. */
  inFlight: number[];
  /** The events that had come up, and that it had not processed. */
  owed: number[];
  crashedAt: number[];
}

export const STEP = 250;

const SEED = 1;
/** The model reads a call's context only to hang, which this one never does. */
const NO_CONTEXT = {} as CallContext;

/** The simulation's service, living through the scenario from the moment it is made, and keeping a record. */
export class RecordedService extends Service {
  readonly world: WallClockWorld;
  /** When it first processed each event. */
  readonly processedAt = new Map<number, number>();
  readonly #profile: Profile;
  readonly #outages: { from: number; until: number }[] = [];
  readonly #inFlight = new Array<number>(END_AT / STEP).fill(0);

  constructor(profile: Profile) {
    const world = new WallClockWorld(SEED);
    super(world, profile);
    this.world = world;
    this.#profile = profile;
    world.after(DOWN_AT, () => this.goDown('reset', UP_AT - world.now));
  }

  async process({ number }: OrderEvent): Promise<void> {
    this.world.tick();
    if (this.#ageAt(this.world.now) >= 0) this.#noteInFlight(this.held + 1);
    await this.call(NO_CONTEXT);
    this.#noteInFlight(this.held);
    if (!this.processedAt.has(number)) this.processedAt.set(number, this.world.now);
  }

  override goDown(outage: Outage, length: number): void {
    this.#outages.push({ from: this.world.now, until: this.world.now + length });
    super.goDown(outage, length);
  }

  timeline(): Timeline {
    const times = this.#inFlight.map((_, step) => step * STEP);
    const processed = [...this.processedAt.values()];
    // Where a call takes one unit of time, the capacity is the number of workers.
    const unit = new Service(this.world, { ...this.#profile, latency: 1, coldSlowdown: 1 });
    return {
      workers: times.map((time) => this.#ageAt(time)).map((age) => (age < 0 ? 0 : unit.capacity(age))),
      inFlight: this.#inFlight,
      owed: times.map((time) => eventsDue(this.#profile, time) - processed.filter((at) => at <= time).length),
      crashedAt: this.#outages.filter(({ until }) => Math.round(until) !== UP_AT).map(({ from }) => Math.round(from)),
    };
  }

  /** The time since it last started, which is negative while it is down. */
  #ageAt(time: number): number {
    return time - (this.#outages.findLast(({ from }) => from <= time)?.until ?? -Infinity);
  }

  #noteInFlight(calls: number): void {
    const step = Math.floor(this.world.now / STEP);
    const most = this.#inFlight[step];
    if (most !== undefined) this.#inFlight[step] = Math.max(most, calls);
  }
}
