import { statSync } from 'node:fs';
import { loadDriver } from '../../stores/sqlite/driver.js';

/** Throws unless the file is a store that no process has open. A store would create the file, or add its tables to it. */
export function checkSourceFile(path: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`there is no file ${path}; check --from`);
  const problem = problemWith(path);
  if (problem) throw new Error(`${path}: ${problem}`);
}

/** SQLite would give a file with two hard links two WALs, and damage it. So this is asked before either is opened. */
export function isSameFile(first: string, second: string): boolean {
  const [a, b] = [first, second].map((path) => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

function problemWith(path: string): string | undefined {
  const database = new (loadDriver())(path, { fileMustExist: true, timeout: 1_000 });
  try {
    // In WAL mode even an idle connection holds a shared lock, which the system drops when its process ends.
    database.pragma('locking_mode = EXCLUSIVE');
    const isStore = database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'recloser_entries'").get();
    return isStore ? undefined : 'it is not a backlog store; check --from';
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('SQLITE_BUSY')) return message;
    return 'a running process has it open, and could store more in it; stop that process first';
  } finally {
    database.close();
  }
}
