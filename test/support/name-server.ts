import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

const HEADER_BYTES = 12;
const SERVER_FAILURE = 2;
const NO_SUCH_NAME = 3;

/**
 * A DNS server on loopback, and a `resolver` that asks it. It gives every name the IPv4 `addresses`, which a test may
 * change. With none it reports a failure, or that there is no such name if `isGone`. While `isSilent` it does not answer.
 */
export async function nameServer(...addresses) {
  const socket = createSocket('udp4');
  const client = new Resolver({ timeout: 60_000, tries: 1 });
  const server = {
    addresses,
    isSilent: false,
    isGone: false,
    /** The latest look-up, which never rejects. */
    settled: Promise.resolve(),
    resolver(name) {
      const answer = client.resolve4(name).then((found) => found.map((address) => ({ address, family: 4 })));
      server.settled = answer.catch(() => {}).then(() => new Promise(setImmediate));
      return answer;
    },
  };
  socket.on('message', (query, { port, address }) => {
    if (!server.isSilent) socket.send(reply(query, server), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  client.setServers([`127.0.0.1:${socket.address().port}`]);
  onTestFinished(() => {
    client.cancel();
    socket.close();
  });
  return server;
}

function reply(query, { addresses, isGone }) {
  // The question is a name that ends in a zero, then two bytes each of type and class.
  const question = query.subarray(HEADER_BYTES, query.indexOf(0, HEADER_BYTES) + 5);
  const failure = isGone ? NO_SUCH_NAME : SERVER_FAILURE;
  const code = addresses.length === 0 ? failure : 0;
  const header = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, addresses.length, 0, 0, 0, 0];
  // Each record points back at the question's name, is of type A and class IN, and may not be cached.
  const records = addresses.flatMap((address) => [
    0xc0,
    HEADER_BYTES,
    0,
    1,
    0,
    1,
    0,
    0,
    0,
    0,
    0,
    4,
    ...address.split('.').map(Number),
  ]);
  return Buffer.from([...header, ...question, ...records]);
}
