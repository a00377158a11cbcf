import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { nginxCommand, nginxConfig } from '../../tools/nginx.js';
import { ThrowawayServer } from '../../tools/throwaway-server.js';
import { scratchFile } from '../support/scratch.js';

/** nginx with the shipped config, in which only addresses and paths are changed. */
export async function balancer(gateways, trust) {
  const folder = dirname(scratchFile());
  const { cert, key } = trust.issue('site');
  const files = { 'site.pem': cert, 'site.key': key, 'gateways-ca.pem': trust.ca };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  const nginx = await ThrowawayServer.start({
    url: (port) => `https://127.0.0.1:${port}`,
    serve(port) {
      const shipped = readFileSync('deploy/nginx.conf', 'utf8')
        .replace(/10\.0\.0\.(\d):8443/g, (_, number) => `127.0.0.1:${gateways[number - 1].port}`)
        .replace('listen 443', `listen 127.0.0.1:${port}`)
        .replaceAll('/etc/nginx/tls', folder);
      const config = nginxConfig(folder, port, `error_log ${folder}/errors.log; ${shipped}`);
      writeFileSync(`${folder}/nginx.conf`, `error_log stderr notice; ${config}`);
      return nginxCommand(`${folder}/nginx.conf`);
    },
    ready: /getrlimit/,
    crashSignal: 'SIGKILL',
  });
  onTestFinished(() => nginx.stop());
  return { url: nginx.url, errors: () => readFileSync(`${folder}/errors.log`, 'utf8').split('\n').filter(Boolean) };
}
