import type Sqlite from 'better-sqlite3';
import { otherRuntime } from '../../support/runtime.js';

/** Version 13 brings its binaries, so it needs no install script. It crashes Node 20, where 12 has to be compiled. */
const PREBUILT = { driver: 13, fromNode: 22 };

const majorOf = (version: string): number => Number.parseInt(version, 10);

/** It imports no driver, so that `recloser/testing` can still be bundled for a runtime that has no SQLite. */
export function loadDriver(): typeof Sqlite {
  if (otherRuntime === 'workerd') throw new Error('SQLite cannot work in workerd, which loads no native addon');
  const node = globalThis.process?.versions?.node ?? '';
  const isOldNode = majorOf(node) < PREBUILT.fromNode;
  try {
    const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);
    const { version } = require('better-sqlite3/package.json');
    if (isOldNode && majorOf(version) >= PREBUILT.driver)
      throw new Error(`version ${version} would crash Node ${node}`);
    const Driver: typeof Sqlite = require('better-sqlite3');
    // The native part loads only with the first connection.
    new Driver(':memory:').close();
    return Driver;
  } catch (error) {
    // What follows the reason is a list of the paths that were tried.
    const [reason = ''] = (error as Error).message.split(/ Tried:|\nRequire stack:/);
    const remedy = isOldNode
      ? 'On Node 20, install better-sqlite3@12 and let its install script run: "npm install better-sqlite3@12", and then ' +
        '"npm rebuild better-sqlite3". Where it has no prebuilt binary, that needs python3, make and a C++ compiler'
      : 'Run "npm install better-sqlite3@13", which needs no install script';
    throw new Error(
      `SQLite needs the optional package better-sqlite3, which did not load (${reason.replace(/\s+/g, ' ')}). ${remedy}`,
    );
  }
}
