// Makes a fresh clone ready to run, on the Node that is running: it installs what is missing, and builds.
import { execSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync } from 'node:fs';

/** The lockfile has two versions of SQLite's driver, since 13 needs no compiler but crashes Node 20. */
const DRIVER = 'node_modules/better-sqlite3';
const SPARE_DRIVER = 'node_modules/better-sqlite3-spare';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const versionIn = (folder) => existsSync(`${folder}/package.json`) && readJson(`${folder}/package.json`).version;

/** Its report goes to stderr, which leaves stdout to the real command. */
const run = (command) => execSync(command, { stdio: ['ignore', 2, 2] });

/** Without `forTests`, it leaves out the packages of `tools/test-packages`, which take most of the time. */
export function prepareCheckout({ forTests }) {
  if (!isInstalled(forTests)) {
    console.error('Installing dependencies…');
    run(
      `npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error ${forTests ? '' : '--workspaces=false'}`,
    );
  }
  fitDriver();
  run('npm run --silent build');
}

function isInstalled(forTests) {
  const { '': root, ...packages } = readJson('package-lock.json').packages;
  const direct = Object.keys({ ...root.dependencies, ...root.devDependencies }).map((name) => `node_modules/${name}`);
  return (forTests ? Object.keys(packages) : direct).every((folder) => {
    const { version, optional, link } = packages[folder];
    if (folder === DRIVER || folder === SPARE_DRIVER) return versionIn(folder);
    return optional || link || !folder.includes('node_modules') || versionIn(folder) === version;
  });
}

/** Puts the driver that suits this Node in place, and compiles it if that is needed. */
function fitDriver() {
  const wanted = Number.parseInt(process.versions.node, 10) < 22 ? '12.' : '13.';
  if (versionIn(SPARE_DRIVER).startsWith(wanted)) {
    renameSync(DRIVER, `${DRIVER}-swap`);
    renameSync(SPARE_DRIVER, DRIVER);
    renameSync(`${DRIVER}-swap`, SPARE_DRIVER);
  }
  if (loadsDriver()) return;
  console.error("Building SQLite's driver, which can take two minutes…");
  spawnSync('npm rebuild better-sqlite3', { shell: true, stdio: ['ignore', 2, 2] });
  if (loadsDriver()) return;
  console.error(
    'better-sqlite3 could not be built, so whatever uses SQLite will fail, its tests too; the rest runs. ' +
      'Use Node 22 or later, or install python3, make and a C++ compiler.',
  );
}

function loadsDriver() {
  return spawnSync(process.execPath, ['--eval', "require('better-sqlite3')(':memory:')"]).status === 0;
}
