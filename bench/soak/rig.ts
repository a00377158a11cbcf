// The seven processes of a soak, and the files in which they leave their records.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { startPostgres, startRedis } from '../../tools/store-servers.js';
import { freePort, ThrowawayServer } from '../../tools/throwaway-server.js';

/** Of the two gateways, `steady` is never killed, so that a leak has the whole run to show. */
export type Part = 'service' | 'redis' | 'postgres' | 'steady' | 'mortal' | 'shop-a' | 'shop-b';

export interface Rig {
  readonly parts: Record<Part, ThrowawayServer>;
  readonly admins: readonly [steady: string, mortal: string];
  /** The lines of one of its files of JSON. */
  records<Line>(name: string): Line[];
  stop(): Promise<void>;
}

const loopback = (port: number): string => `http://127.0.0.1:${port}`;

export async function startRig(folder: string): Promise<Rig> {
  await install(folder);
  const [service, redis, postgres] = await Promise.all([startService(folder), startRedis(), startPostgres()]);
  const settings = {
    store: redis.url,
    backlogStore: postgres.url,
    services: { catalog: { url: service.url, timeout: '2s' }, orders: { url: service.url, timeout: '2s' } },
    routes: [
      { path: '/catalog', service: 'catalog', stale: '10m' },
      { path: '/stream', service: 'catalog' },
      { path: '/events', service: 'orders', backlog: true },
      { path: '/orders', service: 'orders', backlog: true },
    ],
  };
  const [steady, steadyAdmin] = await startGateway(folder, 'steady', settings);
  const [mortal, mortalAdmin] = await startGateway(folder, 'mortal', settings);
  const shops = {
    'shop-a': await startShop(folder, postgres.url, service.url),
    'shop-b': await startShop(folder, postgres.url, service.url),
  };
  const parts = { steady, mortal, service, redis, postgres, ...shops };
  return {
    parts,
    admins: [steadyAdmin, mortalAdmin],
    records: (name) => readLines(join(folder, name)),
    async stop(): Promise<void> {
      await Promise.all(Object.values(parts).map((part) => part.stop()));
    },
  };
}

/** The gateways and shops run from a copy, so that a build during the soak does not change what is restarted. */
async function install(folder: string): Promise<void> {
  for (const name of ['dist', 'package.json']) cpSync(name, join(folder, name), { recursive: true });
  const entryPoints = ['bench/soak/service.ts', 'bench/soak/shop.ts', 'bench/soak/probe.ts'];
  await build({
    entryPoints,
    outdir: folder,
    bundle: true,
    external: ['pg', 'recloser'],
    platform: 'node',
    format: 'esm',
  });
}

function startService(folder: string): Promise<ThrowawayServer> {
  return ThrowawayServer.start({
    url: loopback,
    serve: (port) => [process.execPath, join(folder, 'service.js'), String(port), join(folder, 'journal')],
    ready: /Listening/,
    crashSignal: 'SIGKILL',
  });
}

function startShop(folder: string, postgres: string, service: string): Promise<ThrowawayServer> {
  return ThrowawayServer.start({
    url: loopback,
    serve: (port) => [process.execPath, join(folder, 'shop.js'), String(port), postgres, service],
    ready: /Listening/,
    crashSignal: 'SIGKILL',
  });
}

async function startGateway(folder: string, name: Part, settings: object): Promise<[ThrowawayServer, admin: string]> {
  const admin = await freePort();
  const files = join(folder, name);
  const logged = ['-c', '"$@" 2>&1 | tee -a "$0"', `${files}.log`];
  const probed = [
    'env',
    `SOAK_SAMPLES=${files}`,
    process.execPath,
    '--expose-gc',
    '--import',
    join(folder, 'probe.js'),
  ];
  const gateway = await ThrowawayServer.start({
    url: loopback,
    serve(port) {
      const addresses = { listen: `127.0.0.1:${port}`, admin: `127.0.0.1:${admin}` };
      writeFileSync(`${files}.yaml`, JSON.stringify({ ...addresses, ...settings }));
      return ['sh', ...logged, ...probed, join(folder, 'dist/cli/main.js'), 'serve', '--config', `${files}.yaml`];
    },
    ready: /Listening on/,
    crashSignal: 'SIGKILL',
  });
  return [gateway, loopback(admin)];
}

function readLines<Line>(file: string): Line[] {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
