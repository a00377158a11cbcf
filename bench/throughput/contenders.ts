import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { freePort } from '../../tools/throwaway-server.js';
import { scratchFolder } from '../scratch.js';
import { nginx } from './nginx.js';
import { ANSWER, FAILING } from './service.js';

export interface Contender {
  command(port: number, upstream: string): string[];
  readonly method?: 'POST';
  /** Its service is dead, and every request is to be refused. */
  readonly refuses?: true;
  /** Whether what sets it apart was really at work. It is asked after the load. */
  proves?(url: string): Promise<boolean>;
}

const folder = resolve(scratchFolder());
const admin = `127.0.0.1:${await freePort()}`;

// Compiled beforehand, so that the peers run on plain Node, as Recloser does.
const peerScript = `${folder}/peer.mjs`;
buildSync({ entryPoints: [fileURLToPath(new URL('peer.ts', import.meta.url))], outfile: peerScript, format: 'esm' });

function recloser(...flags: string[]): Contender {
  const serve = [process.execPath, 'dist/cli/main.js', 'serve'];
  return { command: (port, upstream) => [...serve, '--listen', `127.0.0.1:${port}`, '--upstream', upstream, ...flags] };
}

function peer(name: string): Contender {
  return { command: (port, upstream) => [process.execPath, peerScript, name, String(port), upstream] };
}

/** What stands in when the service fails. */
async function standIn(url: string, init?: RequestInit): Promise<string | null> {
  return (await fetch(url, { ...init, headers: FAILING })).headers.get('recloser-source');
}

/** Those that are compared most closely with Recloser run next to it. */
export const CONTENDERS = {
  nginx: {
    command: (port, upstream) =>
      nginx(
        port,
        'location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; }',
        `upstream service { server ${new URL(upstream).host}; keepalive 128; keepalive_requests 100000000; }`,
      ),
  },
  '@fastify/http-proxy': peer('@fastify/http-proxy'),
  'http-proxy': peer('http-proxy'),
  recloser: recloser(),
  'bare node:http + undici': peer('bare node:http + undici'),
  'recloser, metrics on': {
    ...recloser('--admin', admin),
    proves: async () => /^recloser_calls_total.* \d{4,}$/m.test(await (await fetch(`http://${admin}/metrics`)).text()),
  },
  'recloser, stale route': {
    ...recloser('--stale', '10m'),
    async proves(url) {
      await (await fetch(url)).text();
      return (await standIn(url)) === 'stale';
    },
  },
  'recloser, backlog route': {
    command: (port, upstream) =>
      recloser('--backlog', '--backlog-store', `sqlite:${folder}/${crypto.randomUUID()}.db`).command(port, upstream),
    method: 'POST',
    proves: async (url) => (await standIn(url, { method: 'POST', body: ANSWER })) === 'backlog',
  },
  'recloser, refusing': {
    ...recloser(),
    refuses: true,
    // The first of two may be taken for a probe.
    async proves(url) {
      await (await fetch(url)).text();
      return (await (await fetch(url)).text()).includes('CIRCUIT_OPEN');
    },
  },
} satisfies Record<string, Contender>;
