// A circuit gives ages by its own clock. Only the default clock keeps pace with the time of day.
import { settingsOf } from '../../circuit/contract.js';
import type { Circuit } from '../../index.js';
import { monotonicClock } from '../../support/clock.js';

/** The time of day that lies `age` back, if that can be known. */
export function timeAgo(circuit: Circuit, age: number): number | undefined {
  return settingsOf(circuit).clock === monotonicClock ? Math.round(Date.now() - age) : undefined;
}

/** A number for the moment that lies `timeLeft` ahead, which stays the same as time passes. */
export function momentAhead(circuit: Circuit, timeLeft: number): number {
  return timeAgo(circuit, -timeLeft) ?? Math.round(settingsOf(circuit).clock.now() + timeLeft);
}
