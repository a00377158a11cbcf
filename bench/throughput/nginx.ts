import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { nginxCommand, nginxConfig } from '../../tools/nginx.js';
import { scratchFolder } from '../scratch.js';

const folder = resolve(scratchFolder());

/** The command for one nginx process, with these `locations` in its server and `more` beside that. */
export function nginx(
  port: number,
  locations: string,
  more = '',
  listenFlags = '',
): [program: string, ...args: string[]] {
  const http = `keepalive_requests 100000000; ${more} server { listen 127.0.0.1:${port} ${listenFlags}; ${locations} }`;
  writeFileSync(`${folder}/${port}.conf`, nginxConfig(folder, port, http));
  return nginxCommand(`${folder}/${port}.conf`);
}
