import type { Tokens } from '../admin/http/guard.js';
import type { ListenAddress } from '../admin/http/listen-address.js';
import type { BodyLimits } from './backlog/bodies.js';
import type { RequestBacklogOptions } from './backlog/request-backlog.js';
import type { FixedAnswer } from './client/fixed-answer.js';
import type { ServerLimits } from './client/server.js';
import type { CorsPolicy } from './cors.js';
import type { RouteMatch } from './router.js';
import type { ServiceOptions } from './service/service.js';
import type { Upstream } from './service/upstream.js';
import type { ShutdownSettings } from './shutdown.js';
import type { StaleLimits } from './stale/cache.js';
import type { BacklogStoreUrl, StoreUrl } from './stores/url.js';
import type { Subnet } from './trusted-proxies.js';
import type { VerifyOptions } from './verify/verifier.js';

export const DEFAULT_LISTEN: ListenAddress = { host: '127.0.0.1', port: 8080 };

/** A gateway as plain, checked data, whether flags or a file described it. Durations are milliseconds. */
export interface Plan {
  readonly listen: ListenAddress;
  /** The loopback and private addresses, if missing. */
  readonly trustedProxies?: readonly Subnet[] | undefined;
  readonly admin: AdminPlan | undefined;
  readonly accessLog?: boolean | AccessLogPlan | undefined;
  readonly shutdown: ShutdownSettings;
  readonly store: StoreUrl | undefined;
  /** Where backlogs are, or would be if a route had one. */
  readonly backlogStore: BacklogStoreUrl;
  /** The first encrypts what the backlogs store, and any of them decrypts. Without one, nothing is encrypted. */
  readonly backlogKeys?: readonly Buffer[] | undefined;
  readonly limits?: Limits;
  readonly services: readonly ServicePlan[];
  readonly routes: readonly RoutePlan[];
}

/** Each part has defaults for the limits that are missing. */
export type Limits = Partial<ServerLimits & StaleLimits & { readonly streams: number }> & BodyLimits;

export interface AdminPlan extends Tokens {
  readonly listen: ListenAddress;
}

export interface AccessLogPlan {
  /** What a line has besides its usual fields. */
  readonly fields: readonly ('path' | 'client')[];
}

export interface ServicePlan extends Omit<ServiceOptions, 'store' | 'clock' | 'log' | 'resolver'> {
  readonly name: string;
  /** At least one. */
  readonly upstreams: readonly Upstream[];
}

export interface RoutePlan extends RouteMatch {
  /** The name of one of the plan's services. */
  readonly service: string;
  /** Whether the service is sent only what follows the route's `path`. */
  readonly stripPrefix?: boolean | undefined;
  /** Replaces the service's timeout, for replays too. */
  readonly timeout?: number | false | undefined;
  /** If missing, CORS is left to the service. */
  readonly cors?: CorsPolicy | undefined;
  /** For how long a good answer may stand in. */
  readonly stale?: number | undefined;
  /** Request headers, in lower case, in which requests may differ and still share a stale answer. */
  readonly staleIgnoreHeaders?: readonly string[] | undefined;
  /** Stands in when there is no stale answer. */
  readonly fallback?: FixedAnswer | undefined;
  /** How every request must be signed. */
  readonly verify?: VerifyOptions | undefined;
  /** Routes whose backlogs have one name share that backlog. */
  readonly backlog?: Omit<RequestBacklogOptions, 'store' | 'timeout'> | undefined;
}
