// Finds the programs that tests, benchmarks and examples run, and installs missing ones where it can: as root on Debian.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** A program, and the Debian package that has it. */
export interface Program {
  readonly command: string;
  readonly debian: string;
}

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const SERVICE_POLICY = '/usr/sbin/policy-rc.d';

/** The path of a program, which is installed first if need be. Where it cannot be, the error says what to run. */
export function getProgram({ command, debian }: Program): string {
  if (!find(command) && process.getuid?.() === 0 && find('apt-get')) {
    console.error(`${command} is missing. Installing Debian's package ${debian}…`);
    installFromDebian(debian);
  }
  const found = find(command);
  if (found) return found;
  throw new Error(`${command} is missing. Put it on the PATH. On Debian, run:\n  sudo apt-get install ${debian}`);
}

function find(command: string): string | undefined {
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter).filter(Boolean),
    ...subfolders(DEBIAN_POSTGRES).map((version) => join(version, 'bin')),
  ];
  return folders.map((folder) => join(folder, command)).find((path) => existsSync(path));
}

/** The highest version first. */
function subfolders(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(folder, name));
}

/** Another program of the same installation, such as the `postgres` that belongs to an `initdb`. */
export function beside(path: string, command: string): string {
  return join(realpathSync(path), '..', command);
}

/** Debian starts a package's service unless a policy forbids it. A policy that the machine already has is left alone. */
function installFromDebian(name: string): void {
  run('apt-get', ['update', '-qq']);
  const hasPolicy = existsSync(SERVICE_POLICY);
  if (!hasPolicy) writeFileSync(SERVICE_POLICY, '#!/bin/sh\nexit 101\n', { mode: 0o755 });
  // A Ctrl-C is to end apt-get alone, so that the policy is still removed.
  const outlive = (): void => {};
  process.on('SIGINT', outlive).on('SIGTERM', outlive);
  try {
    run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', name]);
  } finally {
    if (!hasPolicy) rmSync(SERVICE_POLICY);
    process.off('SIGINT', outlive).off('SIGTERM', outlive);
  }
}

/** Its report goes to stderr, which leaves stdout to the real command. */
function run(command: string, args: string[]): void {
  execFileSync(command, args, { stdio: ['ignore', 2, 2], env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
}
