// A real server on a free loopback port, which can be made to fail, and which never outlives the process that started it.
import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getProgram, type Program } from './programs.js';

type Command = readonly [program: string, ...args: string[]];

/** How to run one kind of server. Its commands run in an empty folder of its own. */
export interface Recipe {
  url(port: number): string;
  /** Fills the empty folder. */
  readonly prepare?: Command;
  serve(port: number): Command;
  /** What it prints once it takes connections. */
  readonly ready: RegExp;
  /** Ends it at once, with nothing saved. */
  readonly crashSignal: NodeJS.Signals;
  readonly user?: { readonly uid: number; readonly gid: number } | undefined;
}

export const PGREP: Program = { command: 'pgrep', debian: 'procps' };

const WARDEN = fileURLToPath(new URL('warden.sh', import.meta.url));
const PORT_ATTEMPTS = 5;

export class ThrowawayServer {
  readonly #recipe: Recipe;
  readonly #pgrep = getProgram(PGREP);
  readonly #folder = mkdtempSync(join(tmpdir(), 'recloser-server-'));
  readonly #warden: ChildProcess;
  readonly #cleared: Promise<unknown>;
  #process: ChildProcess | undefined;
  #port = 0;

  /** Resolves once it takes connections. */
  static async start(recipe: Recipe): Promise<ThrowawayServer> {
    const server = new ThrowawayServer(recipe);
    try {
      await server.#prepare();
      await server.#serveOnFreePort();
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  private constructor(recipe: Recipe) {
    this.#recipe = recipe;
    // Detached, so that the Ctrl-C which ends us does not end it.
    const args = [WARDEN, this.#folder, recipe.crashSignal.replace('SIG', ''), this.#pgrep];
    this.#warden = spawn('sh', args, { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    this.#cleared = once(this.#warden, 'exit');
    if (recipe.user) chownSync(this.#folder, recipe.user.uid, recipe.user.gid);
  }

  get url(): string {
    return this.#recipe.url(this.#port);
  }

  get isRunning(): boolean {
    return this.#process !== undefined;
  }

  /** A crash: connections break, and new ones are refused. */
  async kill(): Promise<void> {
    if (!this.#process) return;
    const closed = once(this.#process, 'close');
    this.#signal(this.#recipe.crashSignal, 'SIGCONT');
    await closed;
  }

  /** Connections stay open, and nothing is answered. */
  freeze(): void {
    this.#signal('SIGSTOP');
  }

  thaw(): void {
    this.#signal('SIGCONT');
  }

  /** Kills it if it runs, and starts it at the same address with what it had saved. */
  async restart(): Promise<void> {
    await this.kill();
    await this.#serve();
  }

  /** Kills it if it runs, and starts it at the same address with nothing. */
  async wipe(): Promise<void> {
    await this.kill();
    for (const name of readdirSync(this.#folder)) rmSync(join(this.#folder, name), { recursive: true });
    await this.#prepare();
    await this.#serve();
  }

  /** Ends it for good, and removes its files. */
  async stop(): Promise<void> {
    await this.kill();
    this.#warden.stdin?.end();
    await this.#cleared;
  }

  async #prepare(): Promise<void> {
    if (this.#recipe.prepare) await this.#run(this.#recipe.prepare);
  }

  #serve(): Promise<void> {
    return this.#run(this.#recipe.serve(this.#port), this.#recipe.ready);
  }

  /** Another process may take the port between our finding it free and the server's binding it. */
  async #serveOnFreePort(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      this.#port = await freePort();
      try {
        return await this.#serve();
      } catch (error) {
        if (attempt === PORT_ATTEMPTS || !/already in use/.test(String(error))) throw error;
      }
    }
  }

  /** Resolves once the command has printed `ready` or, without that, has succeeded. */
  #run([program, ...args]: Command, ready?: RegExp): Promise<void> {
    const env = { ...process.env, LC_ALL: 'C' };
    const child = spawn(program, args, { cwd: this.#folder, env, detached: true, ...this.#recipe.user });
    this.#track(child);
    return new Promise((resolve, reject) => {
      let output = '';
      const hear = (text: Buffer): void => {
        output = (output + text).slice(-4_000);
        if (ready?.test(output)) resolve();
      };
      child.stdout.on('data', hear);
      child.stderr.on('data', hear);
      child.on('error', reject).on('close', (code) => {
        this.#track(undefined);
        if (code === 0 && !ready) resolve();
        else reject(new Error(`${program} ended with code ${code}:\n${output}`));
      });
    });
  }

  #track(child: ChildProcess | undefined): void {
    this.#process = child;
    this.#warden.stdin?.write(`${child?.pid ?? ''}\n`);
  }

  /** PostgreSQL's children each leave its process group, so they are found by their parent, once that can fork no more. */
  #signal(...signals: NodeJS.Signals[]): void {
    const pid = this.#process?.pid;
    if (pid === undefined) return;
    send(pid, 'SIGSTOP');
    const children = spawnSync(this.#pgrep, ['-P', String(pid)], { encoding: 'utf8' }).stdout.match(/\d+/g) ?? [];
    for (const signal of signals) for (const member of [pid, ...children.map(Number)]) send(member, signal);
  }
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

/** A loopback port that nothing listens on just now. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
