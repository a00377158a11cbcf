import { execFileSync } from 'node:child_process';
import { beside, getProgram, type Program } from './programs.js';
import { type Recipe, ThrowawayServer } from './throwaway-server.js';

export const REDIS: Program = { command: 'redis-server', debian: 'redis-server' };
export const POSTGRES: Program = { command: 'initdb', debian: 'postgresql' };
export const MARIADB: Program = { command: 'mariadbd', debian: 'mariadb-server-core' };

/** Starts an empty Redis. It logs each write to a file, so that a restart keeps what a wipe loses. */
export function startRedis(...flags: string[]): Promise<ThrowawayServer> {
  const program = getProgram(REDIS);
  const storage = ['--save', '', '--appendonly', 'yes', '--appendfsync', 'no'];
  return ThrowawayServer.start({
    url: (port) => `redis://127.0.0.1:${port}`,
    serve: (port) => [program, '--bind', '127.0.0.1', '--port', String(port), ...storage, ...flags],
    ready: /Ready to accept connections/,
    crashSignal: 'SIGKILL',
  });
}

/** Starts an empty PostgreSQL that asks for no password. It syncs its commits, unless `settings` say otherwise. */
export function startPostgres(settings: Record<string, string | number> = {}): Promise<ThrowawayServer> {
  const initdb = getProgram(POSTGRES);
  const all = { listen_addresses: '127.0.0.1', unix_socket_directories: '', max_connections: 300, ...settings };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  return ThrowawayServer.start({
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    prepare: [initdb, '--pgdata=data', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-sync'],
    serve: (port) => [beside(initdb, 'postgres'), '-D', 'data', `--port=${port}`, ...flags],
    ready: /ready to accept connections/,
    // It recovers from this as from SIGKILL, which would leave its shared memory behind.
    crashSignal: 'SIGQUIT',
    user: unprivilegedUser(),
  });
}

/** Starts a MariaDB that has no database, and lets anybody in. */
export function startMariaDb(): Promise<ThrowawayServer> {
  const program = getProgram(MARIADB);
  const flags = ['--no-defaults', '--socket=socket', '--skip-grant-tables', '--innodb-log-file-size=4M'];
  return ThrowawayServer.start({
    url: (port) => `mysql://root@127.0.0.1:${port}`,
    // It would look for a relative folder in its own installation.
    serve: (port) => [
      'sh',
      '-c',
      `exec "$@" --datadir="$PWD"`,
      'sh',
      program,
      ...flags,
      '--bind-address=127.0.0.1',
      `--port=${port}`,
    ],
    ready: /ready for connections/,
    crashSignal: 'SIGKILL',
    user: unprivilegedUser(),
  });
}

/** PostgreSQL and MariaDB refuse to run as root. */
function unprivilegedUser(): Recipe['user'] {
  return process.getuid?.() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined;
}

function idOfNobody(flag: '-u' | '-g'): number {
  return Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
}
