import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getProgram } from '../../tools/programs.js';
import { scratchFolder } from '../scratch.js';

export const ANSWER = '{"id":42,"status":"paid"}';

export interface Contender {
  command(port: number, upstream: string): string[];
  readonly method?: 'POST';
  /** Its service is dead, and every request is to be refused. */
  readonly refuses?: true;
}

const folder = resolve(scratchFolder());

function written(name: string, text: string): string {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

function nginx(port: number, location: string, more = ''): string[] {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  const config = `daemon off; master_process off; pid ${folder}/${port}.pid; events { worker_connections 4096; }
    http { access_log off; keepalive_requests 100000000; ${temporary.join(' ')} ${more}
      server { listen 127.0.0.1:${port}; ${location} } }`;
  const program = getProgram({ command: 'nginx', debian: 'nginx-light', conda: 'nginx' });
  return [program, '-e', 'stderr', '-c', written(`${port}.conf`, config)];
}

/** The service: nginx, so that it is never what limits a Node proxy. */
export function service(port: number): string[] {
  return nginx(port, `location / { default_type application/json; return 200 '${ANSWER}'; }`);
}

function recloser(...flags: string[]): Contender {
  const serve = [process.execPath, 'dist/cli/main.js', 'serve'];
  return { command: (port, upstream) => [...serve, '--listen', `127.0.0.1:${port}`, '--upstream', upstream, ...flags] };
}

function peer(name: string): Contender {
  const script = fileURLToPath(new URL('peer.ts', import.meta.url));
  return { command: (port, upstream) => [process.execPath, ...process.execArgv, script, name, String(port), upstream] };
}

export const CONTENDERS = {
  recloser: recloser(),
  'http-proxy': peer('http-proxy'),
  '@fastify/http-proxy': peer('@fastify/http-proxy'),
  'bare node:http + undici': peer('bare node:http + undici'),
  nginx: {
    command: (port, upstream) =>
      nginx(
        port,
        'location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; }',
        `upstream service { server ${new URL(upstream).host}; keepalive 128; keepalive_requests 100000000; }`,
      ),
  },
  'recloser, metrics on': recloser('--admin', '127.0.0.1:0'),
  'recloser, stale route': recloser('--stale', '10m'),
  'recloser, backlog route': {
    ...recloser('--backlog', '--backlog-store', `sqlite:${folder}/backlog.db`),
    method: 'POST',
  },
  'recloser, refusing': { ...recloser(), refuses: true },
} satisfies Record<string, Contender>;

export const POST_SCRIPT = written('post.lua', `wrk.method = "POST"; wrk.body = '${ANSWER}'`);
