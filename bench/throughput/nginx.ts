import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { getProgram } from '../../tools/programs.js';
import { scratchFolder } from '../scratch.js';

const folder = resolve(scratchFolder());

/** The command for one nginx process, with these `locations` in its server and `more` beside that. */
export function nginx(port: number, locations: string, more = ''): [program: string, ...args: string[]] {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  const config = `daemon off; master_process off; pid ${folder}/${port}.pid; events { worker_connections 4096; }
    http { access_log off; keepalive_requests 100000000; ${temporary.join(' ')} ${more}
      server { listen 127.0.0.1:${port}; ${locations} } }`;
  writeFileSync(`${folder}/${port}.conf`, config);
  const program = getProgram({ command: 'nginx', debian: 'nginx-light' });
  return [program, '-e', 'stderr', '-c', `${folder}/${port}.conf`];
}
