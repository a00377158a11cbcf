import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const LOADERS = { require: 'commonjs', import: 'module' } as const;

/** The milliseconds that a new process takes to load a package. It runs without tsx, whose hooks would be timed too. */
export async function timeToLoad(name: string, loader: keyof typeof LOADERS): Promise<number> {
  const program = `
    const start = process.hrtime.bigint();
    ${loader === 'import' ? 'await import' : 'require'}('${name}');
    const end = process.hrtime.bigint();
    process.stdout.write(String(end - start));`;
  const { stdout } = await promisify(execFile)(process.execPath, [`--input-type=${LOADERS[loader]}`, '-e', program]);
  return Number(stdout) / 1e6;
}
