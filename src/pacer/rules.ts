/** What the circuit's settings ask of the pacer. They can change while it runs. */
export interface PacerRules {
  /** The fixed limit, which the pacer never passes. */
  readonly mostInFlight: number;
  /** The calls at once with which the search may begin outside a ramp, or 0. */
  readonly start: number;
  /** A call's timeout, or `Infinity`. */
  readonly timeout: number;
  /** Whether live calls are held back after an outage. */
  readonly ramp: boolean;
  /** Whether live calls are held back at all times. */
  readonly isAuto: boolean;
}
