import { type Logger, pino } from 'pino';
import pretty from 'pino-pretty';

/** A log on standard output: sentences on a terminal, and a line of JSON for each event anywhere else. */
export function createLog(): Logger {
  if (process.stdout.isTTY) {
    // Each message says all that its fields do.
    return pino(pretty({ include: 'time,level,err', translateTime: 'SYS:HH:MM:ss', sync: true }));
  }
  return pino({ timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } });
}
