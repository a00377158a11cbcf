import { copyFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getProgram } from '../../tools/programs.js';
import { type Recipe, ThrowawayServer } from '../../tools/throwaway-server.js';
import type { Random } from '../recovery/random.js';
import { nginx } from '../throughput/nginx.js';

/** A real server, and what an ideal sender knows about it. */
export interface RealServer {
  /** It appends a line to the file `log` for each request: the status, a space, and the path with its query. */
  start(log: string): Promise<ThrowawayServer>;
  /** The calls of mean cost that it can serve each second. */
  perSecond: number;
  /** The calls that it takes at once, beyond that rate. */
  burst: number;
  /** The mean time of a call, in milliseconds. */
  latency: number;
  /** Draws a request. Its cost is a multiple of the mean. */
  draw(random: Random): { path: string; cost: number };
}

const ON_LOOPBACK: Pick<Recipe, 'url' | 'crashSignal'> = {
  url: (port) => `http://127.0.0.1:${port}`,
  crashSignal: 'SIGKILL',
};

export function limitedNginx(status: 429 | 503, retryAfter?: number): RealServer {
  const perSecond = 100;
  const burst = 20;
  const zone = `log_format brief '$status $request_uri'; limit_req_zone $server_port zone=all:1m rate=${perSecond}r/s;`;
  // `return` runs before `limit_req`, so beside it nothing would be limited. `try_files` runs after it.
  const locations = `limit_req_status ${status}; limit_req_log_level info; error_page ${status} @limited;
    location / { limit_req zone=all burst=${burst} nodelay; try_files /no-such-file @served; }
    location @served { return 204; }
    location @limited { ${retryAfter ? `add_header Retry-After ${retryAfter} always;` : ''} return ${status}; }`;
  return {
    start: (log) =>
      ThrowawayServer.start({
        ...ON_LOOPBACK,
        serve: (port) => [
          ...nginx(port, `access_log ${log} brief; ${locations}`, zone),
          '-g',
          'error_log stderr notice;',
        ],
        ready: /using the "\w+" event method/,
      }),
    perSecond,
    // nginx counts its burst on top of the one call that the rate allows.
    burst: burst + 1,
    latency: 0,
    draw: () => ({ path: '/events', cost: 1 }),
  };
}

/** Its capacity is worked out from the times in `app.py`, so gunicorn's own overhead counts against the sender. */
export function mixedGunicorn(): RealServer {
  const workers = 8;
  const quick = { path: '/quick', time: 5, share: 0.8 };
  const slow = { path: '/slow', time: 400, share: 0.2 };
  const latency = quick.share * quick.time + slow.share * slow.time;
  return {
    start(log) {
      const program = getProgram({ command: 'gunicorn', debian: 'gunicorn' });
      // Python writes its cache beside the source, so it gets a copy.
      copyFileSync(new URL('app.py', import.meta.url), join(dirname(log), 'app.py'));
      const logging = ['--access-logfile', log, '--access-logformat', '%(s)s %(U)s?%(q)s'];
      const app = ['--workers', String(workers), '--preload', '--pythonpath', dirname(log), 'app'];
      return ThrowawayServer.start({
        ...ON_LOOPBACK,
        serve: (port) => [program, '--bind', `127.0.0.1:${port}`, ...logging, ...app],
        ready: /Listening at/,
      });
    },
    perSecond: (1_000 * workers) / latency,
    burst: 0,
    latency,
    draw(random) {
      const { path, time } = random() < quick.share ? quick : slow;
      return { path, cost: time / latency };
    },
  };
}
