/** The exit codes, by which a script can tell failures apart. Mistakes in the arguments exit with 1 too. */
export const EXIT = { refused: 1, unreachable: 2, unconfirmed: 3 } as const;

/** An operator's command did not do all that was asked. The message is its one line on standard error. */
export class Failure extends Error {
  override readonly name = 'Failure';
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.refused) {
    super(message);
    this.exitCode = exitCode;
  }
}
