/** The ramp is over after so long of calls with none refused or kept waiting. */
const CALM_STRETCH = 5_000;
/** Silence shows nothing of what the service can take, so at most this much of a gap between calls counts as calm. */
const LONGEST_GAP = 1_000;
/** After so long with no calls, the service has had its time to warm up. */
export const LONGEST_SILENCE = 60_000;

/** The first stretch of `closed` after an outage, in which the pacer holds live calls down too. Updated in place. */
export interface Ramp {
  calm: number;
  lastCallAt: number;
}

export function startRamp(now: number): Ramp {
  return { calm: 0, lastCallAt: now };
}

export function countRampCall(ramp: Ramp, isAnyHeldBack: boolean, now: number): void {
  ramp.calm = isAnyHeldBack ? 0 : ramp.calm + Math.min(now - ramp.lastCallAt, LONGEST_GAP);
  ramp.lastCallAt = now;
}

export function isRampOver({ calm, lastCallAt }: Ramp, now: number): boolean {
  return calm >= CALM_STRETCH || now - lastCallAt >= LONGEST_SILENCE;
}
