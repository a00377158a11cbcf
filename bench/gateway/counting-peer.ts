// The service and the clients of counting.ts. It sends the requests that a message asks for, and says how many got 200.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { request } from 'undici';

const CLIENTS = 32;

const service = createServer((_, response) => response.end('ok')).listen(0, '127.0.0.1');
await once(service, 'listening');

process.on('disconnect', () => process.exit());
process.on('message', async ({ url, requests }: { url: string; requests: number }) => {
  let served = 0;
  const client = async (): Promise<void> => {
    while (requests-- > 0) {
      const { statusCode, body } = await request(`${url}/orders/1`);
      await body.dump();
      if (statusCode === 200) served++;
    }
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  process.send?.(served);
});
process.send?.(`http://127.0.0.1:${(service.address() as AddressInfo).port}`);
