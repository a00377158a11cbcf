import { fileProblem, isStream, readRegularFile, readStream } from '../files.js';
import { ConfigError } from './mistakes.js';

/**
 * The files of one reading of a config: its own, and those that it names. The checks are synchronous, and a pipe has to
 * be waited for. So `read` fails for a pipe that it has not met before, and succeeds once `readStreams` has read it.
 */
export class ConfigFiles {
  readonly #streams = new Map<string, Buffer | Error>();
  readonly #unread = new Set<string>();

  read(file: string): Buffer {
    const outcome = this.#streams.get(file);
    if (outcome instanceof Error) throw outcome;
    if (outcome) return outcome;
    if (isStream(file)) this.#unread.add(file);
    return readRegularFile(file);
  }

  /** Reads the pipes and devices for which `read` has failed. Resolves with whether there were any. */
  async readStreams(): Promise<boolean> {
    const files = [...this.#unread];
    this.#unread.clear();
    const read = async (file: string) => this.#streams.set(file, await readStream(file).catch((error: Error) => error));
    await Promise.all(files.map(read));
    return files.length > 0;
  }
}

/** The text of a config. Throws a `ConfigError`. */
export function readText(file: string, files: ConfigFiles): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(files.read(file));
  } catch (error) {
    const problem =
      error instanceof TypeError ? 'is not UTF-8; save it in that encoding' : `cannot be read: ${fileProblem(error)}`;
    throw new ConfigError(file, [{ path: [], problem }]);
  }
}
