import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { CircuitEvents } from './events.js';
import type { Settings } from './settings.js';

/** What all the parts of one circuit share. */
export interface Wiring {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Emitter<CircuitEvents>;
  /** Replaced by `configure`, so no part keeps a copy. */
  settings: Settings;
}
