/** What the circuit's settings ask of the pacer. They can change while it runs. */
export interface PacerRules {
  /** The fixed limit, which the pacer never passes. */
  readonly mostInFlight: number;
  /** A call's timeout, or `Infinity`. */
  readonly timeout: number;
  /** Whether live calls are held back after an outage. */
  readonly ramp: boolean;
  /** Whether live calls are held back at all times. */
  readonly isAuto: boolean;
}
