import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { parseToken } from '../admin/http/guard.js';
import type { ListenAddress } from '../admin/http/listen-address.js';
import { AdminProblem } from '../admin/http/problem.js';
import type { Reload } from '../admin/views.js';
import { BacklogError } from '../index.js';
import { ConfigError } from './config/mistakes.js';
import type { Plan } from './plan.js';

/** A reload has changed nothing, for a reason other than a mistake in the file. */
export class ReloadError extends Error {
  override readonly name = 'ReloadError';
}

const socketOf = (listen: ListenAddress | undefined): unknown => listen && [listen.host, listen.port, !listen.tls];

/** For each key that is read only at the start, whether a plan has changed it. The key then keeps its running value. */
const NEEDS_RESTART = {
  listen: (running, next) => !isDeepStrictEqual(socketOf(running.listen), socketOf(next.listen)),
  admin: ({ admin: running }, { admin: next }) =>
    !isDeepStrictEqual(socketOf(running?.listen), socketOf(next?.listen)) ||
    // Whether the port may go without a token depends on the address that its name had at the start.
    (parseToken(running?.token) !== undefined && parseToken(next?.token) === undefined),
  store: (running, next) => running.store?.target !== next.store?.target,
  limits: (running, next) => !isDeepStrictEqual(running.limits, next.limits),
} satisfies { [Key in keyof Plan]?: (running: Plan, next: Plan) => boolean };

/** It must change nothing if it rejects. */
type Apply = (next: Plan, running: Plan) => Promise<Pick<Reload, 'unusedBacklogs'>>;

/** Reads a gateway's config again, and applies it. */
export class Reloader {
  readonly #read: () => Promise<Plan>;
  readonly #apply: Apply;
  readonly #log: Logger;
  #running: Plan;
  #last: Promise<unknown> = Promise.resolve();
  #waiting: Promise<Reload> | undefined;

  constructor(running: Plan, read: () => Promise<Plan>, apply: Apply, log: Logger) {
    this.#running = running;
    this.#read = read;
    this.#apply = apply;
    this.#log = log;
  }

  /**
   * Logs what came of it, and rejects with an `AdminProblem` if that is nothing.
   * Reloads run one at a time. All that are asked for during one are served by the next.
   */
  reload(): Promise<Reload> {
    this.#waiting ??= this.#last.then(() => {
      this.#waiting = undefined;
      return this.#reload().catch((error) => this.#refuse(error));
    });
    this.#last = this.#waiting.catch(() => {});
    return this.#waiting;
  }

  async #reload(): Promise<Reload> {
    const running = this.#running;
    const wanted = await this.#read();
    const keys = Object.keys(NEEDS_RESTART) as (keyof typeof NEEDS_RESTART)[];
    const needsRestart = keys.filter((key) => NEEDS_RESTART[key](running, wanted));
    const next: Plan = { ...wanted, ...Object.fromEntries(needsRestart.map((key) => [key, running[key]])) };
    const { unusedBacklogs } = await this.#apply(next, running);
    this.#running = next;

    const reload = { services: next.services.length, routes: next.routes.length, needsRestart, unusedBacklogs };
    if (needsRestart.length === 0) this.#log.info(reload, 'Reloaded the config');
    else this.#log.warn(reload, `Reloaded the config, but a change to ${needsRestart.join(' or ')} needs a restart`);
    return reload;
  }

  #refuse(error: unknown): never {
    if (!(error instanceof ConfigError || error instanceof ReloadError || error instanceof BacklogError)) {
      this.#log.error({ err: error }, 'The config could not be reloaded');
      throw new AdminProblem('INTERNAL_ERROR', 'The config could not be reloaded; the log says why.');
    }
    const detail = `The config was not reloaded, and nothing has changed:\n${error.message}`;
    this.#log.error({ code: 'NOT_RELOADED' }, detail);
    throw new AdminProblem('NOT_RELOADED', detail);
  }
}
