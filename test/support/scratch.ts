import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A path in a new folder, which ends with the test. A concurrent test passes its own `onTestFinished`. */
export function scratchFile(name = 'backlog.db', atEnd = onTestFinished): string {
  const folder = mkdtempSync(join(tmpdir(), 'recloser-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return join(folder, name);
}
