import type { Logger } from 'pino';
import type { StoredRequest } from '../backlog/stored-request.js';
import { RateLimitedLog } from '../rate-limited-log.js';
import type { Verifier } from './verifier.js';

/** Keeps the signatures of one backlog's requests fresh, however long they wait. */
export class Renewal {
  /** Those of the routes that have this backlog now. A reload replaces them. */
  verifiers: readonly Verifier[] = [];
  readonly #unrenewed: RateLimitedLog;

  constructor(log: Logger) {
    this.#unrenewed = new RateLimitedLog(log, 'warn', 2, 'entries were sent with their original signatures');
  }

  /**
   * The entry `id` as it is to be sent now. If its secret has left the config, it goes as it came, and the service
   * decides. One that the service rejects becomes dead, and is renewed if it is retried once the secret is back.
   */
  of(request: StoredRequest, id: string): StoredRequest {
    // The scheme `hmac` signs no time.
    if (request.verified === undefined || request.verified === 'hmac') return request;
    for (const verifier of this.verifiers) {
      const headers = verifier.renew(request);
      if (headers) return { method: request.method, path: request.path, headers, body: request.body };
    }
    const problem = `Entry ${id} is sent with its original signature, since the secret that it matched is gone`;
    this.#unrenewed.write({ code: 'SECRET_REMOVED', id }, `${problem}. To have it renewed, add that to verify.secret`);
    return request;
  }

  /** Says how many lines were left out of the log. */
  flush(): void {
    this.#unrenewed.flush();
  }
}
