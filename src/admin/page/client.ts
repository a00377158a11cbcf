// The admin API. Its URLs are relative, so that the page works behind a path prefix. No request has a body, which a
// user's server might read before the handler does.
import type { Problem } from '../views.js';

export type Query = Record<string, string | number | undefined>;

/** Just over the time that the admin port gives a store, so that a slow store is not taken for a lost port. */
const READ_TIMEOUT_MS = 6_000;

export class ApiError extends Error {
  /** Missing if there was no answer. */
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export class Client {
  /** In memory only: no URL, cookie or storage ever holds it. */
  readonly #token: string | undefined;

  constructor(token?: string) {
    this.#token = token;
  }

  async ask<Answer>(method: 'GET' | 'POST', path: string, query: Query = {}): Promise<Answer> {
    const url = new URL(`api/${path}`, location.origin + location.pathname.replace(/\/?$/, '/'));
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = new Headers();
    if (this.#token) headers.set('Authorization', `Bearer ${this.#token}`);
    // A change to many entries takes as long as it takes. The page's reads show meanwhile if the port is lost.
    const signal = method === 'GET' ? AbortSignal.timeout(READ_TIMEOUT_MS) : null;

    const response = await fetch(url, { method, headers, signal }).catch(() => {
      const doubt = method === 'POST' ? ', so this may or may not have been done' : '';
      throw new ApiError(`The admin port did not answer${doubt}.`);
    });
    // A proxy in between may answer with a page of its own.
    const answer: unknown = await response.json().catch(() => undefined);
    if (response.ok && answer) return answer as Answer;
    const detail = (answer as Partial<Problem> | undefined)?.detail;
    throw new ApiError(detail ?? `The answer, with status ${response.status}, could not be read.`, response.status);
  }
}
