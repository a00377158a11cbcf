// Starts the test's program in each real runtime.
import { spawn } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);

/** Each maker ships its binary in a package for the platform, so no install script is needed. */
function binaryOf(name, file) {
  const manifest = require.resolve(`${name}/package.json`);
  const folders = createRequire(manifest).resolve.paths(name);
  const binary = Object.keys(require(manifest).optionalDependencies)
    .filter((platform) => !platform.includes('musl'))
    .flatMap((platform) => folders.map((folder) => join(folder, platform, file)))
    .find(existsSync);
  if (!binary) throw new Error(`The package ${name} has no binary for this platform`);
  return binary;
}

/** Runs a script in Bun or Deno, with no update check and no telemetry. */
export function runScript(runtime, args, folder, env = {}) {
  const quiet = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', NO_COLOR: '1', DENO_DIR: folder };
  const options = { env: { PATH: process.env.PATH, ...quiet, ...env } };
  return runtime === 'Bun'
    ? spawn(binaryOf('bun', 'bin/bun'), ['--no-install', ...args], options)
    : spawn(binaryOf('deno', 'deno'), ['run', '-A', '--no-lock', '--node-modules-dir=manual', ...args], options);
}

async function startWorkerd(compatibilityDate, places, folder) {
  await build({
    entryPoints: ['test/runtimes/worker.js'],
    outfile: join(folder, 'worker.js'),
    bundle: true,
    format: 'esm',
    platform: 'neutral',
    define: { PLACES: JSON.stringify(places) },
  });
  const config = join(folder, 'config.capnp');
  writeFileSync(
    config,
    `using Workerd = import "/workerd/workerd.capnp";
    const worker :Workerd.Worker = (
      compatibilityDate = "${compatibilityDate}",
      modules = [(name = "worker.js", esModule = embed "worker.js")],
    );
    const config :Workerd.Config = (
      services = [(name = "program", worker = .worker), (name = "internet", network = (allow = ["127.0.0.1/32"]))],
      sockets = [(name = "http", address = "127.0.0.1:${places.port}", service = "program")],
    );`,
  );
  return spawn(binaryOf('workerd', 'bin/workerd'), ['serve', config], { cwd: dirname(config) });
}

const startServer = (runtime) => (places, folder) =>
  runScript(runtime, ['test/runtimes/server.js'], folder, { PLACES: JSON.stringify(places) });

/** Node compatibility is on from the compatibility date 2026-08-04. */
export const RUNTIMES = [
  { name: 'workerd', isWorkerd: true, start: (...where) => startWorkerd('2026-09-01', ...where) },
  { name: 'workerd without Node', isWorkerd: true, start: (...where) => startWorkerd('2025-01-01', ...where) },
  { name: 'Bun', isWorkerd: false, start: startServer('Bun') },
  { name: 'Deno', isWorkerd: false, start: startServer('Deno') },
];
