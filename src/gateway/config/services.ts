import { resolve } from 'node:path';
import { readSettings } from '../../circuit/contract.js';
import { isStream } from '../files.js';
import { type HeaderSource, headerValueIn, isHeaderValue } from '../followed-value.js';
import type { ServicePlan } from '../plan.js';
import { ProxyError, upstreamIn } from '../service/proxy.js';
import { MOST_HOSTS, type Upstream, UpstreamError } from '../service/upstream.js';
import type { Context } from './context.js';
import type { Path } from './mistakes.js';
import type { ServiceConfig } from './service-schema.js';
import { readTls } from './tls.js';

type HeaderConfig = NonNullable<ServiceConfig['headers']>[string];

/** Checks a service as far as can be done without a socket. */
export function planService(name: string, config: ServiceConfig, context: Context): ServicePlan | undefined {
  const at = ['services', name];
  const { url, standby: _standby, healthCheck, headers: headerConfigs = {}, tls: tlsFiles, ...rest } = config;
  const { preserveHost, forwardedHeaders, ...circuit } = rest;
  context.askLibrary(at, () => readSettings({ name, ...circuit }, ''));

  const headers: Record<string, HeaderSource> = {};
  for (const [header, given] of Object.entries(headerConfigs)) {
    headers[header] = headerSource(given, [...at, 'headers', header], context) ?? '';
    if (preserveHost && header.toLowerCase() === 'host') {
      context.refuse([...at, 'preserveHost'], 'cannot go with a Host in headers; remove one of the two');
    }
  }
  const tls = tlsFiles && readTls(tlsFiles, [...at, 'tls'], context);

  const urls = urlsOf(name, config);
  if (urls.length > MOST_HOSTS) return context.refuse(at, `has ${urls.length} URLs; give at most ${MOST_HOSTS}`);
  const all = readUpstreams(urls, context);
  if (all.length < urls.length) return undefined;
  if (tls && !all.some(({ origin }) => origin.startsWith('https:'))) {
    context.refuse([...at, 'tls'], 'does nothing with an http:// URL; make the url https://');
  }
  const count = [url].flat().length;
  const hosts = { upstreams: all.slice(0, count), standby: all.slice(count) };
  return {
    ...(circuit as Partial<ServicePlan>),
    name,
    ...hosts,
    healthCheck,
    preserveHost,
    forwardedHeaders,
    headers,
    tls,
  };
}

/** Each URL of a service as it was typed, with its place in the file. Those of `standby` come last. */
export function urlsOf(name: string, config: ServiceConfig): { text: string; at: Path }[] {
  return (['url', 'standby'] as const).flatMap((key) => {
    const given = config[key] ?? [];
    const at = ['services', name, key];
    return typeof given === 'string' ? { text: given, at } : given.map((text, index) => ({ text, at: [...at, index] }));
  });
}

/** Leaves out the URLs that it refuses. */
function readUpstreams(urls: ReturnType<typeof urlsOf>, context: Context): Upstream[] {
  const upstreams = new Map<string, Upstream>();
  for (const { text, at } of urls) {
    try {
      const upstream = upstreamIn(context.env, text);
      if (upstreams.has(upstream.url)) context.refuse(at, 'is a host that this service already has; list each once');
      else upstreams.set(upstream.url, upstream);
    } catch (error) {
      if (error instanceof UpstreamError) context.refuse(at, error.message);
      else if (error instanceof ProxyError) context.refuse(at, `cannot be reached: ${error.message}`);
      else throw error;
    }
  }
  return [...upstreams.values()];
}

export function headerSource(given: HeaderConfig, at: Path, context: Context): HeaderSource | undefined {
  if (typeof given === 'string') return given;
  if (given.env !== undefined && given.file === undefined) {
    const value = context.env[given.env]?.trim() ?? '';
    if (isHeaderValue(value)) return value;
    const state = value === '' ? 'is empty or not set' : 'does not hold one line of ASCII text';
    return context.refuse([...at, 'env'], `names a variable that ${state}; set it before the gateway starts`);
  }
  if (given.file === undefined || given.env !== undefined) return context.refuse(at, 'needs env or file, and not both');

  const file = resolve(context.folder, given.file);
  try {
    const value = headerValueIn(context.files.read(file));
    // A pipe cannot be read again each second, so its value lasts until the next reload.
    return isStream(file) ? value : { file, value };
  } catch (error) {
    return context.refuseFile([...at, 'file'], error);
  }
}
