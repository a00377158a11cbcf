// How a host that has a name is connected to. The URL keeps the name, and so do `Host` and the certificate's check.
// Only the look-up is ours. Node tries its addresses in turn, and gives each but the last 250 ms (RFC 8305).
import type { LookupAddress } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { buildConnector } from 'undici';
import { startConnecting } from '../internals/undici.js';
import type { HostName } from './host-name.js';

/** A name, and the one of its addresses that is this host. With no address, the name is one host. */
export interface NamedHost {
  readonly name: HostName;
  readonly address?: string | undefined;
}

/**
 * A host's own address is tried first, and the name's others after it. So an address that drops packets, or a family
 * that cannot be reached from here, costs a quarter of a second, as it does any client of that name.
 *
 * If its own address refuses, the host is down and the connection fails, so that the host is ejected. The exception is
 * a connection in the other family, since a service may listen in only one of the two.
 */
export function nameConnector(
  { name, address }: NamedHost,
  options: buildConnector.BuildOptions,
): buildConnector.connector {
  const lookup: LookupFunction = (_name, _options, callback) => {
    name.addresses().then(
      (answer) => callback(null, startingAt(address, answer)),
      (error) => callback(error, []),
    );
  };
  const connect = buildConnector({ ...options, lookup, autoSelectFamily: true });
  if (address === undefined) return connect;

  return (target, callback) => {
    let refusal: { error: Error; family: string } | undefined;
    const connecting = startConnecting(connect, target, (error, socket) => {
      if (error) callback(error, null);
      else if (refusal === undefined || refusal.family !== socket.remoteFamily) callback(null, socket);
      else {
        socket.destroy();
        callback(refusal.error, null);
      }
    });
    connecting.on('connectionAttemptFailed', (tried, _port, family, error: NodeJS.ErrnoException) => {
      if (tried === address && error.code === 'ECONNREFUSED') refusal = { error, family: `IPv${family}` };
    });
  };
}

/** Each family is turned by the same number of places, so that the hosts do not all fall back to one address. */
function startingAt(own: string | undefined, answer: readonly LookupAddress[]): LookupAddress[] {
  const ownFamily = answer.find(({ address }) => address === own)?.family;
  if (ownFamily === undefined) return [...answer];
  const sorted = answer.toSorted((a, b) => (a.address < b.address ? -1 : 1));
  const same = sorted.filter(({ family }) => family === ownFamily);
  const other = sorted.filter(({ family }) => family !== ownFamily);
  const place = same.findIndex(({ address }) => address === own);
  return [same, other].flatMap((list) => [...list.slice(place % list.length), ...list.slice(0, place % list.length)]);
}
