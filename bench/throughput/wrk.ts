import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { getProgram } from '../../tools/programs.js';

export interface Load {
  readonly requests: number;
  readonly perSecond: number;
  /** Answers that were not 2xx or 3xx. */
  readonly unserved: number;
  readonly hadSocketErrors: boolean;
  /** In microseconds. */
  readonly median: number;
  readonly p99: number;
}

const MICROSECONDS: Record<string, number> = { us: 1, ms: 1e3, s: 1e6 };

export const TASKSET = getProgram({ command: 'taskset', debian: 'util-linux' });

/** The same command, kept to one core. */
export function onCore(core: number, command: readonly string[]): [program: string, args: string[]] {
  return [TASKSET, ['-c', String(core), ...command]];
}

export async function wrk(
  origin: string,
  { connections, path, script }: { connections: number; path: string; script?: string },
  seconds: number,
): Promise<Load> {
  const flags = [
    '-t1',
    `-c${connections}`,
    `-d${seconds}s`,
    '--timeout=10s',
    '--latency',
    ...(script ? ['-s', script] : []),
  ];
  const command = [getProgram({ command: 'wrk', debian: 'wrk' }), ...flags, origin + path];
  const { stdout } = await promisify(execFile)(...onCore(1, command));

  const figure = (pattern: RegExp, ifAbsent?: number): number => {
    const [, number = ifAbsent, unit = 'us'] = pattern.exec(stdout) ?? [];
    if (number === undefined) throw new Error(`wrk's report has no ${pattern}:\n${stdout}`);
    return Number(number) * (MICROSECONDS[unit] as number);
  };
  return {
    requests: figure(/(\d+) requests in/),
    perSecond: figure(/Requests\/sec:\s+([\d.]+)/),
    unserved: figure(/Non-2xx or 3xx responses: (\d+)/, 0),
    hadSocketErrors: stdout.includes('Socket errors'),
    median: figure(/\s50%\s+([\d.]+)(\w+)/),
    p99: figure(/\s99%\s+([\d.]+)(\w+)/),
  };
}
