// Vitest's global setup. The shared servers start when a test file first asks, so a run that needs none has none.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { startPostgres, startRedis } from '../../tools/store-servers.js';

export default async function setup(project) {
  const started = [];
  async function urlOf(start) {
    const server = start();
    started.push(server);
    return (await server).url;
  }
  const startBoth = () =>
    Promise.all([
      process.env.TEST_POSTGRES_URL || urlOf(startPostgres),
      process.env.TEST_REDIS_URL || urlOf(startRedis),
    ]);

  let answer: Promise<object> | undefined;
  const desk = createServer(async (_request, response) => {
    answer ??= startBoth().then(
      ([postgres, redis]) => ({ postgres, redis }),
      (error) => ({ problem: error.message }),
    );
    response.setHeader('connection', 'close').end(JSON.stringify(await answer));
  });
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  project.provide('sharedServers', `http://127.0.0.1:${desk.address().port}`);

  return async () => {
    desk.close();
    await Promise.allSettled(started.map(async (server) => (await server).stop()));
  };
}
