import { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { createHandler } from '../../examples/function/handler.js';
import { httpService } from '../support/servers.js';
import { ownRedis } from '../support/stores.js';

test('instances that each make one call, and are then cut off, open the circuit together', async () => {
  const { url } = await ownRedis();
  let status = 200;
  const service = await httpService((_, response) => response.writeHead(status).end('[]'));
  async function invokeCold() {
    const redis = new Redis(url);
    const answer = await createHandler(redis, service.url)();
    redis.disconnect();
    return answer;
  }
  expect(await invokeCold()).toEqual({ statusCode: 200, body: '[]' });

  status = 500;
  const isSpared = async () => {
    const before = service.seen.length;
    expect((await invokeCold()).statusCode).toBe(503);
    return service.seen.length === before;
  };
  await expect.poll(isSpared).toBe(true);
  expect(service.seen.length).toBeGreaterThanOrEqual(1 + 5);
});
