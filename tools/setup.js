// Makes a fresh clone ready to run: installs what the lockfile names, if that is not there yet, and builds.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function isInstalled([folder, { version, optional }]) {
  if (folder === '' || optional) return true;
  const manifest = `${folder}/package.json`;
  return existsSync(manifest) && readJson(manifest).version === version;
}

if (Object.entries(readJson('package-lock.json').packages).every(isInstalled)) {
  await import('./build.js');
} else {
  console.error('Installing dependencies…');
  // `npm ci` ends by running the build. Its report goes to stderr, which leaves stdout to the real command.
  execSync('npm ci --include=dev', { stdio: ['ignore', 2, 2] });
}

// npm passes over an optional package that fails to build, without a word.
try {
  const { default: Sqlite } = await import('better-sqlite3');
  new Sqlite(':memory:').close();
} catch {
  console.error(
    'better-sqlite3 is missing or unbuilt, so whatever uses SQLite will fail, its tests too; the rest runs. ' +
      'Install python3, make and a C++ compiler, then run "npm ci".',
  );
}
