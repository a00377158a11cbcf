import { constants, openSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { type Logger, pino } from 'pino';
import type { GatewayLog } from '../gateway/access-log.js';
import { LogOutput } from './log-output.js';

/**
 * A log on standard output: sentences on a terminal, and a line of JSON for each event anywhere else.
 * Access lines are JSON everywhere. A full pipe, a closed one, a paused terminal or a full disk neither holds up
 * requests nor keeps the process alive. A write to a file does block, so a disk that hangs stops the gateway.
 */
export function createLog(): GatewayLog {
  // Reading `process.stdout` also puts a pipe into non-blocking mode.
  const { isTTY, fd } = process.stdout;
  const output = new LogOutput(isTTY ? reopenTerminal(fd) : fd, (dropped) =>
    log.warn({ dropped }, `${dropped} lines of the log were dropped, since its output was full`),
  );
  const format = isTTY ? terminalFormat() : String;
  const log = jsonLog((line) => output.write('own', format(line)));
  process.once('exit', () => {
    const lastLine = output.finish();
    if (lastLine) tryStandardError(lastLine);
  });
  return Object.assign(log, { access: jsonLog((line) => output.write('access', line)) });
}

/** A logger that hands `write` a line of JSON for each event. */
export function jsonLog(write: (line: string) => void): Logger {
  return pino({ timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } }, { write });
}

function terminalFormat(): (line: string) => string {
  // Loaded only now, since a gateway in production seldom has a terminal.
  const { prettyFactory }: typeof import('pino-pretty') = createRequire(import.meta.url)('pino-pretty');
  // Each message says all that its fields do.
  return prettyFactory({ include: 'time,level,err', translateTime: 'SYS:HH:MM:ss' });
}

/** Node writes to a terminal in blocking mode, so Ctrl-S or a stalled SSH connection would stop the whole process. */
function reopenTerminal(fd: number): number {
  try {
    return openSync(`/dev/fd/${fd}`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    // This is Windows, or the terminal belongs to another user.
    return fd;
  }
}

function tryStandardError(line: string): void {
  const { isTTY, fd } = process.stderr;
  try {
    writeSync(isTTY ? reopenTerminal(fd) : fd, line);
  } catch {
    // It is the same full pipe, or is closed. There is nowhere else to write.
  }
}
