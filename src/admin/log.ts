/** Hears what operators change, and of the admin port's own errors. pino's logger is one, and so is `console`. */
export interface AdminLog {
  /** An operator has changed something. */
  info(fields: object, message: string): void;
  /** A change was not confirmed by its store. */
  warn(fields: object, message: string): void;
  /** A request could not be answered. */
  error(fields: object, message: string): void;
}
