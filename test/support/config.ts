import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { assemble } from '../../dist/gateway/assemble.js';
import { readConfig } from '../../dist/gateway/config/load.js';
import { scratchFile } from './scratch.js';

/** Saves a config in a new folder, with other files beside it. */
export function configFile(text, files = {}) {
  const file = scratchFile('recloser.yaml');
  writeFileSync(file, text);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dirname(file), name), content);
  return file;
}

/** A gateway in this process, on a free port. It sees no variable but those of `env`. */
export async function gatewayFrom(file, env = {}) {
  const log = [];
  const read = async () => {
    const plan = await readConfig(file, env);
    return { ...plan, listen: { ...plan.listen, host: '127.0.0.1', port: 0 } };
  };
  const { gateway, reload } = await assemble(
    await read(),
    read,
    pino({}, { write: (line) => log.push(JSON.parse(line)) }),
  );
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= gateway.close());
  onTestFinished(close);
  const { url, adminUrl, backlogs } = gateway;
  return { gateway, url, adminUrl, backlogs, reload, close, log };
}
