import { createPrivateKey, X509Certificate } from 'node:crypto';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { ListenAddress } from '../../admin/http/listen-address.js';
import type { Context } from './context.js';
import type { Path } from './mistakes.js';
import type { ListenConfig } from './schema.js';

type PemFiles = Partial<Record<'ca' | 'cert' | 'key', string | undefined>>;
type PemTexts<Files> = { [Part in keyof Files]: string };

/** A port's address, with the text of its certificate if it has one. */
export function planListen(config: ListenConfig, at: Path, context: Context): ListenAddress {
  if (!('address' in config)) return config;
  return { ...config.address, tls: config.tls && readTls(config.tls, [...at, 'tls'], context) };
}

/** Reads the PEM files of a `tls` section, and checks that they can be used together. */
export function readTls<Files extends PemFiles>(files: Files, at: Path, context: Context): PemTexts<Files> | undefined {
  if ((files.cert === undefined) !== (files.key === undefined)) {
    return context.refuse(at, 'has only one of cert and key; give both, which may be one file');
  }
  const tls: Record<string, string> = {};
  for (const [part, file] of Object.entries(files)) {
    try {
      tls[part] = context.files.read(resolve(context.folder, file as string)).toString();
    } catch (error) {
      return context.refuseFile([...at, part], error);
    }
    // node:tls takes any text for a CA, and then trusts nobody.
    if (part !== 'key' && !passes(() => new X509Certificate(tls[part] as string))) {
      return context.refuse([...at, part], 'holds no certificate; give a PEM file, with BEGIN CERTIFICATE in it');
    }
  }
  if (passes(() => createSecureContext(tls)) && keyFits(tls)) return tls as PemTexts<Files>;
  return context.refuse([...at, 'key'], "does not fit cert; give that certificate's key, as PEM with no passphrase");
}

/** node:tls lets an empty key pass, or an RSA key for an EC certificate, and then fails every handshake. */
function keyFits({ cert, key = '' }: PemFiles): boolean {
  return cert === undefined || passes(() => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)));
}

function passes(check: () => unknown): boolean {
  try {
    return check() !== false;
  } catch {
    return false;
  }
}
