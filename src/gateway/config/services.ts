import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { readSettings } from '../../circuit/contract.js';
import type { ServicePlan } from '../plan.js';
import type { TlsOptions } from '../service/connections.js';
import { ProxyError, proxyFor } from '../service/proxy.js';
import { type HeaderSource, isHeaderValue, readHeaderFile } from '../service/service-headers.js';
import { parseUpstream, UpstreamError } from '../service/upstream.js';
import { type Context, fileProblem } from './context.js';
import type { Path } from './mistakes.js';
import type { ServiceConfig } from './schema.js';

type HeaderConfig = NonNullable<ServiceConfig['headers']>[string];

/** Checks a service as far as can be done without a socket. */
export function planService(name: string, config: ServiceConfig, context: Context): ServicePlan | undefined {
  const at = ['services', name];
  const { url, healthCheck, headers: headerConfigs = {}, tls: tlsFiles, ...circuit } = config;
  context.askLibrary(at, () => readSettings({ name, ...circuit }, ''));

  const headers: Record<string, HeaderSource> = {};
  for (const [header, given] of Object.entries(headerConfigs)) {
    headers[header] = headerSource(given, [...at, 'headers', header], context) ?? '';
  }
  const tls = tlsFiles && readTls(tlsFiles, [...at, 'tls'], context);

  try {
    const upstream = parseUpstream(url);
    if (tls && !upstream.origin.startsWith('https:')) {
      context.refuse([...at, 'tls'], 'does nothing with an http:// URL; make the url https://');
    }
    const proxy = proxyFor(upstream, context.env);
    return { ...(circuit as Partial<ServicePlan>), name, upstream, healthCheck, headers, tls, proxy };
  } catch (error) {
    if (error instanceof UpstreamError) return context.refuse([...at, 'url'], error.message);
    if (error instanceof ProxyError) return context.refuse([...at, 'url'], `cannot be reached: ${error.message}`);
    throw error;
  }
}

function headerSource(given: HeaderConfig, at: Path, context: Context): HeaderSource | undefined {
  if (typeof given === 'string') return given;
  if (given.env !== undefined && given.file === undefined) {
    const value = context.env[given.env]?.trim() ?? '';
    if (isHeaderValue(value)) return value;
    const state = value === '' ? 'is empty or not set' : 'does not hold one line of ASCII text';
    return context.refuse([...at, 'env'], `names a variable that ${state}; set it to the header's value`);
  }
  if (given.file === undefined || given.env !== undefined) return context.refuse(at, 'needs env or file, and not both');

  const file = resolve(context.folder, given.file);
  try {
    readHeaderFile(file);
    return { file };
  } catch (error) {
    return context.refuse([...at, 'file'], unreadable(error, context));
  }
}

function readTls(files: NonNullable<ServiceConfig['tls']>, at: Path, context: Context): TlsOptions | undefined {
  if ((files.cert === undefined) !== (files.key === undefined)) {
    return context.refuse(at, 'has only one of cert and key; give both, which may be one file');
  }
  const tls: Record<string, string> = {};
  for (const [part, file] of Object.entries(files)) {
    try {
      tls[part] = readFileSync(resolve(context.folder, file as string), 'utf8');
    } catch (error) {
      return context.refuse([...at, part], unreadable(error, context));
    }
    // node:tls takes any text for a CA, and then trusts nobody.
    if (part !== 'key' && !passes(() => new X509Certificate(tls[part] as string))) {
      return context.refuse([...at, part], 'holds no certificate; give a PEM file, with BEGIN CERTIFICATE in it');
    }
  }
  if (passes(() => createSecureContext(tls))) return tls;
  return context.refuse([...at, 'key'], "does not fit cert; give that certificate's key, as PEM with no passphrase");
}

function unreadable(error: unknown, { folder }: Context): string {
  return `cannot be used: ${fileProblem(error)}; a relative path starts from ${folder}`;
}

function passes(check: () => unknown): boolean {
  try {
    check();
    return true;
  } catch {
    return false;
  }
}
