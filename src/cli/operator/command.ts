import { type Command, Option } from 'commander';
import { AdminClient, Failure } from './client.js';
import { printable, printableJson, shellWord, withoutPasswords } from './terminal.js';

/** What a command has to tell, for a script and for a person. */
export interface Report {
  readonly json: object;
  readonly lines: readonly string[];
  /** It goes to stderr, so that it stays out of a pipe. */
  readonly advice?: Advice | undefined;
  /** The command did only a part of what was asked. */
  readonly failure?: Failure | undefined;
}

/** What a person may do next. Each command is the words that follow `recloser`. */
export interface Advice {
  readonly heading: string;
  readonly commands: readonly (readonly string[])[];
}

type Work<Flags> = (admin: AdminClient, words: string[], flags: Flags) => Promise<Report>;

/** Gives a command the flags, the output and the errors that all the commands for an admin port share. */
export function operate<Flags>(command: Command, work: Work<Flags>): void {
  command
    .addOption(
      new Option(
        '--admin <url>',
        'the admin port of a gateway or a program; its token is taken from RECLOSER_ADMIN_TOKEN',
      )
        .env('RECLOSER_ADMIN_URL')
        .default('127.0.0.1:9090'),
    )
    .option('--json', "print the admin API's JSON")
    .action(async () => {
      const flags = command.opts<Flags & { admin: string; json?: boolean }>();
      process.stdout.on('error', ignoreClosedPipe);
      try {
        const admin = new AdminClient(flags.admin, process.env.RECLOSER_ADMIN_TOKEN);
        const { json, lines, advice, failure } = await work(admin, command.args, flags);
        process.stdout.write(`${flags.json ? printableJson(json) : lines.map(printable).join('\n')}\n`);
        if (advice && !flags.json)
          process.stderr.write(`\n${adviceLines(advice, command).map(printable).join('\n')}\n`);
        if (failure) throw failure;
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        process.stderr.write(`error: ${withoutPasswords(error.message).split('\n').map(printable).join('\n  ')}\n`);
        process.exitCode = error.exitCode;
      }
    });
}

/** A pasted command must reach the same admin port, and not whichever is at the default address. */
function adviceLines({ heading, commands }: Advice, given: Command): string[] {
  const address = given.getOptionValueSource('admin') === 'cli' ? ['--admin', given.opts().admin] : [];
  return [heading, ...commands.map((words) => `  recloser ${[...words, ...address].map(shellWord).join(' ')}`)];
}

/** The reader has closed the pipe, as `| head` does. */
function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
}
