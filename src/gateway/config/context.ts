import { OptionError } from '../../index.js';
import { fileProblem } from '../files.js';
import type { Environment } from '../service/proxy.js';
import type { ConfigFiles } from './file.js';
import type { Mistake, Path } from './mistakes.js';

/** What the checks of a config's parts share: its surroundings, and the list of the mistakes found. */
export class Context {
  /** The config file's folder, from which its relative paths start. */
  readonly folder: string;
  readonly env: Environment;
  readonly files: ConfigFiles;
  readonly mistakes: Mistake[] = [];

  constructor(folder: string, env: Environment, files: ConfigFiles) {
    this.folder = folder;
    this.env = env;
    this.files = files;
  }

  refuse(path: Path, problem: string): undefined {
    this.mistakes.push({ path, problem });
  }

  /** Refuses the file that is named at `path`, for the error that reading it gave. */
  refuseFile(path: Path, error: unknown): undefined {
    this.refuse(path, `cannot be used: ${fileProblem(error)}; a relative path starts from ${this.folder}`);
  }

  /** Runs a check of the library's on the options at `path`. */
  askLibrary(path: Path, check: () => void): void {
    try {
      check();
    } catch (error) {
      if (!(error instanceof OptionError)) throw error;
      const steps = error.path.match(/\w+/g) ?? [];
      this.refuse([...path, ...steps.map((step) => (/^\d+$/.test(step) ? Number(step) : step))], error.problem);
    }
  }
}
