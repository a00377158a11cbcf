import { isReplaced } from '../headers.js';
import { type Scheme, type SchemeOptions, schemeFor } from '../verify/schemes.js';
import type { VerifyOptions } from '../verify/verifier.js';
import type { Context } from './context.js';
import type { Path } from './mistakes.js';
import type { RouteConfig } from './route-schema.js';
import { headerSource } from './services.js';

type VerifyConfig = NonNullable<RouteConfig['verify']>;

/** Checks a route's `verify`, and reads its secrets. */
export function planVerify(config: VerifyConfig, at: Path, context: Context): VerifyOptions | undefined {
  const options = schemeOptions(config, at, context);
  return options && { ...options, secrets: readSecrets(config, schemeFor(options), [...at, 'secret'], context) };
}

function schemeOptions(config: VerifyConfig, at: Path, context: Context): SchemeOptions | undefined {
  const { scheme, header, prefix, encoding } = config;
  if (scheme !== 'hmac') {
    for (const key of ['header', 'prefix', 'encoding'] as const) {
      if (config[key] !== undefined) context.refuse([...at, key], 'is only for the scheme hmac; remove it');
    }
    return { scheme };
  }
  const wayOut = 'give the header that has the signature, such as x-hub-signature-256';
  if (header === undefined) return context.refuse([...at, 'header'], `is missing; ${wayOut}`);
  if (isReplaced(header.toLowerCase()) || header.toLowerCase() === 'host') {
    return context.refuse([...at, 'header'], `is a header that the gateway removes or rewrites; ${wayOut}`);
  }
  return { scheme, header, prefix, encoding };
}

/** Leaves out the secrets that it refuses. */
function readSecrets({ secret }: VerifyConfig, scheme: Scheme, at: Path, context: Context): VerifyOptions['secrets'] {
  return [secret].flat().flatMap((given, index) => {
    const place = Array.isArray(secret) ? [...at, index] : at;
    const source = headerSource(given, place, context);
    if (source === undefined) return [];
    const value = typeof source === 'string' ? source : source.value;
    try {
      if (value !== value.trim()) throw new Error('it starts or ends with a space; remove that');
      scheme.keyOf(value);
      return [source];
    } catch (error) {
      return context.refuse(place, `cannot be used: ${(error as Error).message}`) ?? [];
    }
  });
}
