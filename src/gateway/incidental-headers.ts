// The request headers that do not identify a client.
// A credential can have any name, so every header that is not listed here is assumed to identify one.

/**
 * Headers that change from one request to the next, and say neither who is asking nor which representation is wanted.
 * Add only those that change: a stored entry's id is a digest of the other headers, so adding a constant one would
 * keep a retry from finding the entry that an earlier version stored.
 */
const INCIDENTAL = new Set(
  [
    // HTTP itself. The gateway applies the caching headers on its own, and keeps no 304.
    'cache-control date if-modified-since if-none-match pragma priority user-agent via',
    // Request ids, timers and retry counts in general use
    'client-request-id correlation-id request-id x-correlation-id x-request-id x-span-id x-trace-id',
    'grpc-timeout x-queue-start x-request-start x-retry-count',
    // W3C, Zipkin, Jaeger, OpenTracing and OpenCensus
    'traceparent tracestate b3 x-b3-flags x-b3-parentspanid x-b3-sampled x-b3-spanid x-b3-traceid uber-trace-id',
    'ot-tracer-sampled ot-tracer-spanid ot-tracer-traceid x-ot-span-context grpc-trace-bin',
    // Datadog
    'x-datadog-origin x-datadog-parent-id x-datadog-sampled x-datadog-sampling-priority x-datadog-tags',
    'x-datadog-trace-id',
    // New Relic, Sentry, Elastic, Dynatrace, Instana and SkyWalking
    'newrelic x-newrelic-transaction sentry-trace elastic-apm-traceparent x-dynatrace',
    'x-instana-l x-instana-s x-instana-t sw8',
    // Cloudflare, Fastly, Varnish and Akamai
    'cf-ray cf-request-id fastly-ff x-timer x-varnish akamai-grn akamai-origin-hop x-akamai-request-id',
    // AWS
    'amz-sdk-invocation-id amz-sdk-request x-amz-cf-id x-amz-date x-amz-request-id x-amzn-requestid x-amzn-trace-id',
    // Azure
    'x-appgw-trace-id x-arr-log-id x-azure-ref x-azure-requestchain x-client-port x-ms-client-request-id',
    'x-ms-correlation-request-id x-ms-date x-ms-request-id x-ms-request-root-id',
    // Google Cloud
    'function-execution-id x-appengine-request-log-id x-cloud-trace-context',
    // Envoy and Kong
    'x-client-trace-id x-envoy-attempt-count x-envoy-decorator-operation x-envoy-expected-rq-timeout-ms',
    'x-envoy-is-timeout-retry kong-request-id x-kong-request-id',
    // Heroku, Fly.io, Netlify and Vercel
    'connect-time total-route-time fly-request-id x-nf-request-id x-vercel-id',
    // The SDKs that Stainless generates, such as OpenAI's, and Stripe's
    'x-stainless-read-timeout x-stainless-retry-count x-stainless-timeout x-stripe-client-telemetry',
  ].flatMap((names) => names.split(' ')),
);

/**
 * What else may differ between a write and its retry. These can choose a representation or hint at a user, so they
 * separate stale answers. They need not separate writes that already share an idempotency key and every credential.
 */
const INCIDENTAL_TO_RETRY = [
  /^(accept|content|if|sec|x-b3|x-datadog|x-envoy)-/,
  // Only these: a proxy that signs users in names them in the likes of `X-Forwarded-User`.
  /^x-forwarded-(for|port|proto|scheme|server)$/,
  /^(accept|baggage|digest|forwarded|referer|x-real-ip)$/,
  /(^|-)(trace|traceparent|tracestate|span|request|correlation)-?(id|context|start)?$/,
  /(^|-)(date|time|timestamp|timeout|deadline|nonce|attempt|attempts|retry|retries)(-count)?$/,
];

const CLIENT_PORT = /(?<=\.\d{1,3}|\]):\d+/g;

/** Headers that may identify a user, each with the part of its value that changes for one and the same user. */
const INCIDENTAL_PARTS = new Map([
  ['baggage', /\bsentry-(trace_id|sample_rand|sample_rate|sampled|transaction|replay_id)=[^,]*,?/g],
  ['cloudfront-viewer-address', /:\d+$/g],
  ['forwarded', CLIENT_PORT],
  ['x-forwarded-for', CLIENT_PORT],
]);

/** Whether two requests that differ only in this header, named in lower case, come from one client for one thing. */
export function isIncidental(name: string): boolean {
  return INCIDENTAL.has(name);
}

/** Whether two writes with one idempotency key that differ only in this header are the same write. */
export function isIncidentalToRetry(name: string): boolean {
  return isIncidental(name) || INCIDENTAL_TO_RETRY.some((pattern) => pattern.test(name));
}

/** A header's value without its incidental part. For `X-Forwarded-For`, `192.0.2.1:50412` becomes `192.0.2.1`. */
export function withoutIncidentalPart(name: string, value: string): string {
  const part = INCIDENTAL_PARTS.get(name);
  return part ? value.replace(part, '') : value;
}
