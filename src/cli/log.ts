import { type Logger, pino } from 'pino';
import pretty from 'pino-pretty';

/** How much of the log may wait in memory for a reader that has fallen behind. Later lines are dropped. */
const MAX_WAITING_BYTES = 4 * 2 ** 20;
const RETRY_MS = 100;
const EXIT_WAIT_MS = 1_000;

/** A log on standard output: sentences on a terminal, and a line of JSON for each event anywhere else. */
export function createLog(): Logger {
  // Reading `process.stdout` also puts a pipe into non-blocking mode, which `createJsonLog` relies on.
  if (!process.stdout.isTTY) return createJsonLog();
  // Each message says all that its fields do.
  return pino(pretty({ include: 'time,level,err', translateTime: 'SYS:HH:MM:ss', sync: true }));
}

/**
 * A full pipe, a closed one or a full disk neither holds up requests nor keeps the process alive.
 * pino's asynchronous mode would do the latter: at exit, it tries to write for as long as writing fails.
 */
function createJsonLog(): Logger {
  let waitUntil = 0;
  const output = pino.destination({
    sync: true,
    maxLength: MAX_WAITING_BYTES,
    retryEAGAIN: () => performance.now() < waitUntil,
  });
  const log = pino({ timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } }, output);

  // What could not be written stays in the buffer, and any write, even an empty one, tries it again.
  const writeWaiting = (): boolean => output.write('');
  const retry = setTimeout(writeWaiting, RETRY_MS).unref();
  output.on('error', () => retry.refresh());
  process.once('exit', () => {
    waitUntil = performance.now() + EXIT_WAIT_MS;
    writeWaiting();
  });

  let dropped = 0;
  output.on('drop', () => dropped++);
  output.on('drain', () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0) log.warn({ dropped: lines }, `${lines} lines of the log were dropped, since its output was full`);
  });
  return log;
}
