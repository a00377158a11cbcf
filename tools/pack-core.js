// Packs `recloser-core`, the library alone, after a build. Usage: node tools/pack-core.js [DESTINATION]
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix, resolve } from 'node:path';
import { build } from 'rolldown';
import { commonJs, entriesOf, esModules, manifest } from '../rolldown.config.js';

/** The subpaths of `recloser` that need the gateway's dependencies. Every other subpath is in both packages. */
const LEFT_OUT = ['admin'];

/** The versions of each driver that the library works with. Users install those that they need. */
const drivers = {
  ...manifest.peerDependencies,
  ...manifest.optionalDependencies,
  ioredis: '^5 || ^6',
  pg: '^8',
  'prom-client': '^15',
};

const filterKeys = (object, keep) => Object.fromEntries(Object.entries(object).filter(([key]) => keep(key)));
const isInCore = (subpath) => !LEFT_OUT.includes(posix.normalize(subpath));

const coreManifest = {
  name: 'recloser-core',
  description: 'A circuit breaker that owns the whole outage, as a library with no dependencies',
  ...filterKeys(manifest, (key) => ['version', 'license', 'type', 'engines', 'main', 'types'].includes(key)),
  sideEffects: false,
  typesVersions: { '*': filterKeys(manifest.typesVersions['*'], isInCore) },
  exports: filterKeys(manifest.exports, isInCore),
  peerDependencies: drivers,
  peerDependenciesMeta: Object.fromEntries(Object.keys(drivers).map((name) => [name, { optional: true }])),
};

const README = `# recloser-core

Recloser's circuit breaker as a library, with no dependencies. The manual is in the \`docs\` folder of \`recloser\`,
which is the same library together with the HTTP gateway. Where the manual imports \`recloser\`, write \`recloser-core\`.
`;

async function writePackage(folder) {
  const entries = entriesOf(coreManifest);
  const dist = join(folder, 'dist');
  await build([esModules(entries, dist), ...commonJs(entries, join(dist, 'cjs'))]);
  // To save space, the declarations are shipped once. An ES module can re-export those of CommonJS, but not the reverse.
  for (const entry of entries) {
    const path = posix.relative(posix.dirname(entry), `cjs/${entry}.js`);
    writeFileSync(join(dist, `${entry}.d.ts`), `export * from './${path}';\n`);
  }
  cpSync('LICENSE', join(folder, 'LICENSE'));
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(coreManifest, null, 2)}\n`);
  writeFileSync(join(folder, 'README.md'), README);
}

const destination = resolve(process.argv[2] ?? '.');
const folder = mkdtempSync(join(tmpdir(), 'recloser-core-'));
try {
  await writePackage(folder);
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination], { cwd: folder, stdio: 'inherit' });
} finally {
  rmSync(folder, { recursive: true, force: true });
}
