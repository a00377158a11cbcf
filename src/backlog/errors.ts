/** Why a backlog refused. */
export type BacklogErrorCode =
  | 'INVALID_PAYLOAD'
  | 'ENTRY_REJECTED'
  | 'ENTRY_CONFLICT'
  | 'ENTRY_DEAD'
  | 'ENTRY_BUSY'
  | 'ENTRY_CHANGED'
  | 'BACKLOG_FULL'
  | 'BACKLOG_STORE_FAILED'
  | 'BACKLOG_STORE_ONLY'
  | 'BACKLOG_DISPOSED';

/** A backlog could not do what was asked. The errors of `deliver` itself pass through unchanged. */
export class BacklogError extends Error {
  override readonly name = 'BacklogError';
  /** Says what went wrong, for a program to switch on. */
  readonly code: BacklogErrorCode;
  /** The backlog's name. */
  readonly backlog: string;

  constructor(backlog: string, code: BacklogErrorCode, problem: string, options?: ErrorOptions) {
    super(`Backlog ${JSON.stringify(backlog)} ${problem}`, options);
    this.code = code;
    this.backlog = backlog;
  }
}

export function storeFailed(backlog: string, cause: unknown): BacklogError {
  const why = cause instanceof Error ? cause.message : String(cause);
  return new BacklogError(backlog, 'BACKLOG_STORE_FAILED', `cannot use its store: ${why}`, { cause });
}

/** The answer to a question that was put to the backlog's store. If the store fails, the error names the backlog. */
export function fromStore<Answer>(backlog: string, answer: Promise<Answer>): Promise<Answer> {
  return answer.catch((error) => Promise.reject(storeFailed(backlog, error)));
}

export function disposed(backlog: string): BacklogError {
  return new BacklogError(backlog, 'BACKLOG_DISPOSED', 'has been disposed');
}
