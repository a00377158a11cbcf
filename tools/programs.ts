// Finds the programs that tests, benchmarks and examples run, and gets those that are missing.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A program, and the package that has it in Debian and in conda-forge. */
export interface Program {
  readonly command: string;
  readonly debian: string;
  /** Missing if conda-forge has none. */
  readonly conda?: string;
}

/** Ignored by git. Each package from conda-forge has a folder in it, so that none constrains another's libraries. */
const OWN_FOLDER = fileURLToPath(new URL('../.programs', import.meta.url));
const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const SERVICE_POLICY = '/usr/sbin/policy-rc.d';

/** The path of a program, which is installed first if need be. Where it cannot be, the error says what to run. */
export function getProgram(program: Program): string {
  const found = find(program.command);
  if (found) return found;
  let cause: unknown;
  try {
    install(program);
  } catch (error) {
    cause = error;
  }
  const installed = find(program.command);
  if (installed && !cause) return installed;
  const { command, debian, conda } = program;
  const ways = [`sudo apt-get install ${debian}`, ...(conda ? [`micromamba ${condaArguments(conda).join(' ')}`] : [])];
  const advice = `Put it on the PATH, or run:\n  ${ways.join('\nor\n  ')}`;
  throw new Error(`${command} is missing, and could not be installed. ${advice}`, { cause });
}

function find(command: string): string | undefined {
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter).filter(Boolean),
    ...subfolders(DEBIAN_POSTGRES).map((version) => join(version, 'bin')),
    ...subfolders(OWN_FOLDER).flatMap((prefix) => [join(prefix, 'bin'), join(prefix, 'sbin')]),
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

function install({ command, debian, conda }: Program): void {
  if (process.getuid?.() === 0 && find('apt-get')) {
    console.error(`${command} is missing. Installing Debian's package ${debian}…`);
    installFromDebian(debian);
  } else if (conda && find('micromamba')) {
    console.error(`${command} is missing. Installing conda-forge's package ${conda} into ${OWN_FOLDER}…`);
    run('micromamba', condaArguments(conda));
  }
}

function condaArguments(name: string): string[] {
  return ['create', '-y', '-p', join(OWN_FOLDER, name), '--override-channels', '-c', 'conda-forge', name];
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
