import { getProgram, type Program } from './programs.js';

export const NGINX: Program = { command: 'nginx', debian: 'nginx-light' };

/** The command that runs nginx with this config file, and logs to stderr. */
export function nginxCommand(configFile: string): [program: string, ...args: string[]] {
  return [getProgram(NGINX), '-e', 'stderr', '-c', configFile];
}

/** A config for one process in the foreground, which writes only in `folder`. `http` goes into the block of that name. */
export function nginxConfig(folder: string, port: number, http: string): string {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  return `daemon off; master_process off; pid ${folder}/${port}.pid; events { worker_connections 4096; }
    http { access_log off; ${temporary.join(' ')}\n${http}\n}`;
}
