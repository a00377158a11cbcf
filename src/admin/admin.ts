// The admin API, the dashboard and the metrics, without a server. port.ts gives them a port of their own, for the
// gateway and for `serveAdmin`. `adminHandler` in index.ts puts them inside a user's server.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { KeysView } from './backlog-views.js';
import { backlogEndpoints } from './backlogs/api.js';
import { type BacklogInUse, Backlogs, type UnusedBacklogs } from './backlogs/backlogs.js';
import type { Redaction } from './backlogs/redaction.js';
import { circuitEndpoints } from './circuits/api.js';
import { Circuits, type GuardedService } from './circuits/circuits.js';
import type { AdminLog } from './http/endpoint.js';
import {
  type AdminResponse,
  type Endpoint,
  get,
  getPrivate,
  jsonResponse,
  PAGE_RESPONSE,
  post,
  problemResponse,
  send,
  textResponse,
} from './http/endpoint.js';
import type { Guard } from './http/guard.js';
import { AdminProblem, asProblem } from './http/problem.js';
import { type Metrics, type RequestTotals, startMetrics } from './metrics.js';
import type { AccessView, Reload } from './views.js';

/** What the admin port shows and acts on. It owns none of it. */
export interface Shown {
  readonly services: readonly GuardedService[];
  readonly backlogs: readonly BacklogInUse[];
  readonly unused?: UnusedBacklogs | undefined;
}

export interface AdminSettings extends Shown {
  readonly redaction: Redaction;
  /** How often each of a gateway's limits has refused a client. */
  readonly refusals?: ReadonlyMap<string, number> | undefined;
  readonly requests?: RequestTotals | undefined;
  /** Whether the program is taking requests. An open circuit or a lost store is no reason to say no. */
  readonly isReady: () => boolean;
  /** Has a gateway read its config again. */
  readonly reload?: (() => Promise<Reload>) | undefined;
  /** Counts what each of a gateway's encryption keys is needed for. */
  readonly keys?: (() => Promise<KeysView>) | undefined;
  readonly log: AdminLog;
}

export class Admin {
  guard: Guard;
  readonly #backlogs: Backlogs;
  readonly #circuits: Circuits;
  readonly #metrics: Metrics;
  readonly #endpoints: Map<string, Endpoint>;
  readonly #log: AdminLog;

  constructor(settings: AdminSettings, guard: Guard) {
    const { redaction, refusals, requests, isReady, reload, keys, log } = settings;
    this.guard = guard;
    this.#log = log;
    this.#backlogs = new Backlogs(redaction);
    this.#circuits = new Circuits((circuit) => this.#backlogs.pendingFor(circuit));
    this.#metrics = startMetrics(refusals, requests);
    // These need no token, since neither an orchestrator's probe nor a browser's address bar can send one.
    const open = (respond: () => AdminResponse): Endpoint => ({ ...get(respond), isPublic: true });
    this.#endpoints = new Map([
      ...circuitEndpoints(this.#circuits, log, requests),
      ...backlogEndpoints(this.#backlogs, log),
      ['/api/backlogs/keys', getPrivate(async () => jsonResponse(await (keys ?? refuseKeys)()))],
      [
        '/api/access',
        get((_query, _request, access) => jsonResponse({ readOnly: access === 'read' } satisfies AccessView)),
      ],
      ['/api/reload', post(async () => jsonResponse(await (reload ?? refuseReload)()))],
      ['/metrics', this.#metrics.endpoint],
      ['/healthz', open(() => textResponse(200, 'ok'))],
      ['/readyz', open(() => (isReady() ? textResponse(200, 'ready') : textResponse(503, 'not ready')))],
      ['/', open(() => PAGE_RESPONSE)],
    ]);
    this.show(settings);
  }

  /** The paths that it serves. */
  get paths(): string[] {
    return [...this.#endpoints.keys()];
  }

  /** Replaces what it shows. The circuits and backlogs that stay keep their history and their metrics. */
  show({ services, backlogs, unused }: Shown): void {
    this.#backlogs.show(backlogs, unused);
    this.#circuits.show(services);
    this.#metrics.show([...services.map(({ circuit }) => circuit), ...this.#backlogs.all]);
  }

  /** Answers a request, and never rejects. `ownPath` takes off whatever prefix the request's path has. */
  async answer(
    request: IncomingMessage,
    response: ServerResponse,
    ownPath = (path: string): string => path,
  ): Promise<void> {
    const [, path = '', query] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
    const answer = await this.#respond(request, ownPath(path), new URLSearchParams(query)).catch((error) => {
      const problem = asProblem(error);
      if (problem.code === 'INTERNAL_ERROR') this.#log.error({ err: error }, 'An admin request could not be answered');
      return problemResponse(problem);
    });
    // A user's server may have answered meanwhile, as at a timeout of its own.
    if (!response.headersSent) send(response, answer);
  }

  /** Stops watching the circuits and backlogs. */
  stop(): void {
    this.#circuits.stop();
    this.#metrics.show([]);
  }

  async #respond(request: IncomingMessage, path: string, query: URLSearchParams): Promise<AdminResponse> {
    const endpoint = this.#endpoints.get(path);
    const access = this.guard(request, endpoint?.isPublic ?? false);
    if (!endpoint) throw new AdminProblem('NOT_FOUND', 'The admin port has nothing at this path.');
    if (!endpoint.methods.includes(request.method ?? '')) {
      const allow = endpoint.methods.join(', ');
      throw new AdminProblem('METHOD_NOT_ALLOWED', `This path takes only ${allow}.`, { allow });
    }
    if (access === 'read' && !endpoint.isForReaders) {
      throw new AdminProblem(
        'READ_ONLY',
        'The read token can neither change anything nor see entries; use the admin token.',
      );
    }
    return endpoint.respond(query, request, access);
  }
}

function refuseKeys(): never {
  throw new AdminProblem('NOT_FOUND', 'This admin port belongs to a program, not a gateway, so it has no keys.');
}

function refuseReload(): never {
  throw new AdminProblem('NOT_RELOADED', 'This admin port belongs to a program, not a gateway, so it has no config.');
}
