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
