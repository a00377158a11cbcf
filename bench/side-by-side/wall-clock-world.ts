import { machineTime } from '../machine.js';
import { World } from '../recovery/world.js';

/** Runs the simulation's service in real time. */
export class WallClockWorld extends World {
  readonly start = machineTime();

  /** Brings `now` up to date, as anything must that enters from outside. */
  tick(): void {
    this.now = machineTime() - this.start;
  }

  override after(ms: number, callback: () => void): ReturnType<World['after']> {
    setTimeout(() => {
      this.tick();
      callback();
    }, ms).unref();
    return { at: this.now + ms, order: 0, callback };
  }
}
