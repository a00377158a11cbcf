// Keeps requests to customers' URLs out of your own network. A name can change its address after you have saved the URL,
// so the check is made on the very addresses to which the socket connects.
import dns from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { Agent, buildConnector } from 'undici';

/** The blocks that the internet does not route to an ordinary host. Of IPv6, that is all outside 2000::/3 as well. */
const RESERVED = subnets(`
  0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
  192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20`);
const GLOBAL_IPV6 = subnets('2000::/3');

export function isPublic(address: string): boolean {
  if (isIP(address) === 4) return !RESERVED.check(address);
  return GLOBAL_IPV6.check(address, 'ipv6') && !RESERVED.check(address, 'ipv6');
}

/** A dispatcher for undici that connects only to addresses that are allowed. */
export function publicOnly(isAllowed = isPublic): Agent {
  const refusal = (host: string) =>
    Object.assign(new Error(`${host} leads to a private address`), { code: 'PRIVATE_ADDRESS' });
  const lookup: LookupFunction = (host, options, done) =>
    dns.lookup(host, { ...options, all: true }, (error, found) => {
      if (error || !found.every(({ address }) => isAllowed(address))) done(error ?? refusal(host), []);
      else done(null, found);
    });
  // With `autoSelectFamily`, a socket takes a list of addresses from its look-up.
  const connect = buildConnector({ lookup, autoSelectFamily: true });
  return new Agent({
    connect(target, done) {
      // A literal address is never looked up.
      if (isIP(target.hostname) && !isAllowed(target.hostname)) done(refusal(target.hostname), null);
      else connect(target, done);
    },
  });
}

function subnets(blocks: string): BlockList {
  const list = new BlockList();
  for (const [, address = '', prefix] of blocks.matchAll(/(\S+)\/(\d+)/g))
    list.addSubnet(address, Number(prefix), isIP(address) === 4 ? 'ipv4' : 'ipv6');
  return list;
}
