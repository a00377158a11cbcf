import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { getProgram } from '../../tools/programs.js';
import { freePort } from '../../tools/throwaway-server.js';
import { CERTIFICATE, KEY, newPath, saved } from './files.js';
import { nginx } from './nginx.js';
import { ask, type Server } from './server.js';
import { FAILING, HOSTS } from './service.js';
import { BARE, DISTINCT_PUTS, POSTS, type Traffic } from './traffic.js';

/** Where a proxy listens, and its service. With `tls`, it speaks HTTPS on both sides. */
export interface Place {
  readonly port: number;
  readonly upstream: string;
  readonly tls: boolean;
}

export interface Contender {
  readonly name: string;
  command(place: Place): string[];
  /** It is compiled ahead of time, and so needs no warming up. */
  readonly isNative?: true;
  /** What it is sent, in place of its case's traffic. */
  readonly traffic?: Traffic;
  /** Its service is dead, and every request is to be refused. */
  readonly refuses?: true;
  /** Whether what sets it apart was really at work. It is asked after the load, which had this many requests. */
  proves?(server: Server, requests: number): Promise<boolean>;
}

const admin = `127.0.0.1:${await freePort()}`;
const deadService = `http://127.0.0.1:${await freePort()}`;

// Compiled beforehand, so that the peers run on plain Node, as Recloser does.
const peerScript = `${newPath()}.mjs`;
buildSync({ entryPoints: [fileURLToPath(new URL('peer.ts', import.meta.url))], outfile: peerScript, format: 'esm' });

function recloser(name: string, settings: object = {}): Contender {
  return {
    name,
    command({ port, upstream, tls }) {
      const config = {
        listen: { address: `127.0.0.1:${port}`, ...(tls && { tls: { cert: CERTIFICATE, key: KEY } }) },
        backlogStore: `sqlite:${newPath()}`,
        services: { orders: { url: upstream } },
        routes: [route()],
        ...settings,
      };
      return [process.execPath, 'dist/cli/main.js', 'serve', saved(JSON.stringify(config))];
    },
  };
}

function route(settings: object = {}): object {
  return { path: '/', service: 'orders', ...settings };
}

function nodePeer(name: string): Contender {
  return {
    name,
    command: ({ port, upstream, tls }) => [
      ...[process.execPath, peerScript, name, String(port), upstream],
      ...(tls ? [CERTIFICATE, KEY] : []),
    ],
  };
}

/** What stands in when the service fails. */
async function standIn({ url }: Server, { method, path, body }: Traffic): Promise<string | null> {
  const { headers } = await ask(url + path, { method, body: body ?? null, headers: FAILING });
  return headers.get('recloser-source');
}

export const RECLOSER = recloser('Recloser');

/** The flags that docs/deploying.md gives for large bodies. A Node before 24 neither needs nor knows the second. */
const V8_FLAGS = ['--initial-old-space-size=128', '--external-memory-accounted-in-global-limit'];

export const WITH_V8_FLAGS: Contender = {
  name: 'with V8 flags',
  command(place) {
    const [node, ...args] = RECLOSER.command(place);
    return [node as string, ...(Number.parseInt(process.versions.node, 10) >= 24 ? V8_FLAGS : []), ...args];
  },
};

export const STALE: Contender = {
  ...recloser('with a stale route', { routes: [route({ stale: '10m' })] }),
  proves: async (server) => (await standIn(server, BARE)) === 'stale',
};

export const OBSERVED: Contender = {
  ...recloser('with metrics and the access log', { admin, accessLog: true }),
  async proves(server, requests) {
    const { text } = await ask(`http://${admin}/metrics`);
    const counted = Number(/^recloser_calls_total.*"success".* (\d+)$/m.exec(text)?.[1]);
    return counted >= requests && server.log().split('"msg":"request"').length > requests;
  },
};

export const THREE_HOSTS: Contender = {
  ...recloser('with three hosts', { services: { orders: { url: HOSTS } } }),
  async proves({ url }) {
    const answers = await Promise.all(Array.from({ length: 100 }, () => ask(`${url}/host`)));
    return HOSTS.every((host) => answers.some(({ text }) => text === host));
  },
};

const manyRoutes = Array.from({ length: 2_000 }, (_, index) => route({ path: `/api/s${1_000 + index}` }));

export const FIRST_ROUTE: Contender = {
  ...recloser('the first of 2,000 routes', { routes: manyRoutes }),
  traffic: { ...BARE, path: `/api/s1000${BARE.path}` },
};

export const LAST_ROUTE: Contender = {
  ...recloser('the last of them', { routes: manyRoutes }),
  traffic: { ...BARE, path: `/api/s2999${BARE.path}` },
};

function backlogRoute(name: string, traffic: Traffic): Contender {
  return {
    ...recloser(name, { routes: [route({ backlog: true })] }),
    traffic,
    proves: async (server) => (await standIn(server, traffic)) === 'backlog',
  };
}

export const BACKLOG = backlogRoute('on a backlog route', POSTS);
export const ORDERED = backlogRoute('ordered PUTs to distinct paths, on SQLite', DISTINCT_PUTS);

export const REFUSING: Contender = {
  ...recloser('refusing', { services: { orders: { url: deadService } } }),
  refuses: true,
  // The first of two may be taken for a probe.
  async proves({ url }) {
    await ask(url);
    return (await ask(url)).text.includes('CIRCUIT_OPEN');
  },
};

export const PASS_THROUGH = nodePeer('bare node:http + undici');

// Each of these three keeps a connection to the service for every client, and never puts a body on disk.
const CADDY: Contender = {
  name: 'Caddy',
  isNative: true,
  command({ port, upstream, tls }) {
    const config = `{
        admin off
        auto_https off
      }
      ${tls ? 'https' : 'http'}://:${port} {
        bind 127.0.0.1
        ${tls ? `tls ${CERTIFICATE} ${KEY}` : ''}
        reverse_proxy ${upstream} {
          transport http {
            keepalive_idle_conns_per_host 128
            compression off
            ${tls ? `tls_trusted_ca_certs ${CERTIFICATE}` : ''}
          }
        }
      }`;
    const home = [`XDG_CONFIG_HOME=${newPath()}`, `XDG_DATA_HOME=${newPath()}`];
    const program = getProgram({ command: 'caddy', debian: 'caddy' });
    return ['env', ...home, program, 'run', '--adapter', 'caddyfile', '--config', saved(config)];
  },
};

const HAPROXY: Contender = {
  name: 'HAProxy',
  isNative: true,
  command({ port, upstream, tls }) {
    const config = `global
        nbthread 1
        maxconn 1000
      listen orders
        mode http
        timeout connect 5s
        timeout client 50s
        timeout server 50s
        http-reuse always
        option forwardfor
        bind 127.0.0.1:${port} ${tls ? `ssl crt ${CERTIFICATE}` : ''}
        server service ${new URL(upstream).host} ${tls ? `ssl ca-file ${CERTIFICATE}` : ''}\n`;
    return [getProgram({ command: 'haproxy', debian: 'haproxy' }), '-db', '-f', saved(config)];
  },
};

const NGINX: Contender = {
  name: 'nginx',
  isNative: true,
  command({ port, upstream, tls }) {
    const { protocol, host } = new URL(upstream);
    const secure = `ssl_certificate ${CERTIFICATE}; ssl_certificate_key ${KEY}; ssl_protocols TLSv1.3;
      proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name localhost;
      proxy_ssl_trusted_certificate ${CERTIFICATE};`;
    const location = `location / {
      proxy_pass ${protocol}//service; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
      client_max_body_size 0; client_body_buffer_size 64k; proxy_request_buffering off;
      proxy_buffers 8 64k; proxy_max_temp_file_size 0;
    }`;
    const service = `upstream service { server ${host}; keepalive 128; keepalive_requests 100000000; }`;
    return nginx(port, (tls ? secure : '') + location, service, tls ? 'ssl' : '');
  },
};

/** Those that are compared most closely with Recloser come first, so that they run next to it. */
export const PEERS = [nodePeer('http-proxy'), CADDY, nodePeer('@fastify/http-proxy'), HAPROXY, NGINX];
