// What happens, and to which services. Times are milliseconds from the first event.
import type { Traits } from '../recovery/service.js';

export interface Profile extends Traits {
  eventsPerSecond: number;
}

const COLD_START = { spread: 0.3, coldSlowdown: 2, warmUp: 10_000 };

export const SERVICES = {
  small: { ...COLD_START, workers: 6, latency: 150, coldShare: 0.5, eventsPerSecond: 18 },
  medium: { ...COLD_START, workers: 24, latency: 150, coldShare: 0.34, eventsPerSecond: 65 },
  large: { ...COLD_START, workers: 90, latency: 360, coldShare: 0.34, eventsPerSecond: 100 },
} satisfies Record<string, Profile>;

export type ServiceName = keyof typeof SERVICES;

/** Recloser, or the calls that cockatiel + BullMQ may make at once. */
export type Contender = 'recloser' | number;

/** 8, 32 and 120 each suit one service: enough to keep it busy when warm, and too few to flood it when cold. */
export const CONTENDERS: readonly Contender[] = ['recloser', 8, 32, 64, 120];

/** The two that the README compares. */
export const PLOTTED: readonly Contender[] = ['recloser', 32];

export const DOWN_AT = 5_000;
export const UP_AT = 20_000;
export const END_AT = 60_000;

/** The events that have come up by `time`. They are numbered from 0. */
export function eventsDue({ eventsPerSecond }: Profile, time: number): number {
  return Math.floor((Math.min(time, END_AT) * eventsPerSecond) / 1_000);
}
