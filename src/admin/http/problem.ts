import { BacklogError, OptionError } from '../../index.js';

const STATUSES = {
  BAD_REQUEST: 400,
  UNAUTHORIZED: 401,
  READ_ONLY: 403,
  FOREIGN_HOST: 403,
  FOREIGN_ORIGIN: 403,
  NOT_FOUND: 404,
  UNKNOWN_CIRCUIT: 404,
  UNKNOWN_BACKLOG: 404,
  UNKNOWN_ENTRY: 404,
  METHOD_NOT_ALLOWED: 405,
  CIRCUIT_CHANGED: 409,
  BACKLOG_UNUSED: 409,
  ENTRY_BUSY: 409,
  ENTRY_CHANGED: 409,
  BODY_TOO_LARGE: 413,
  NOT_RELOADED: 422,
  INTERNAL_ERROR: 500,
  BACKLOG_STORE_FAILED: 503,
} as const;

/** Why an admin request is not served. The message is for the operator. */
export class AdminProblem extends Error {
  override readonly name = 'AdminProblem';
  readonly code: keyof typeof STATUSES;
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;

  constructor(code: keyof typeof STATUSES, detail: string, headers: Record<string, string> = {}) {
    super(detail);
    this.code = code;
    this.status = STATUSES[code];
    this.headers = headers;
  }
}

/** What an error means to the operator. An unforeseen one is not quoted, since it could hold anything. */
export function asProblem(error: unknown): AdminProblem {
  if (error instanceof AdminProblem) return error;
  if (error instanceof OptionError) return new AdminProblem('BAD_REQUEST', `${error.message}.`);
  if (error instanceof BacklogError) {
    const isAboutEntry = error.code === 'ENTRY_BUSY' || error.code === 'ENTRY_CHANGED';
    return new AdminProblem(isAboutEntry ? error.code : 'BACKLOG_STORE_FAILED', `${error.message}.`);
  }
  return new AdminProblem('INTERNAL_ERROR', 'The admin port could not answer; its log says why.');
}

export function isAdminCode(code: string | undefined): boolean {
  return code !== undefined && Object.hasOwn(STATUSES, code);
}
