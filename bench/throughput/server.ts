import assert from 'node:assert/strict';
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, fetch, type RequestInit } from 'undici';
import { CERTIFICATE, newPath } from './files.js';
import { onCore, TASKSET } from './wrk.js';

const START_WITHIN_MS = 20_000;

const dispatcher = new Agent({ connect: { ca: readFileSync(CERTIFICATE) } });

/** Makes one request, and reads all of its answer. */
export async function ask(url: string, init?: RequestInit) {
  const answer = await fetch(url, { ...init, dispatcher });
  return { headers: answer.headers, text: await answer.text() };
}

/** A proxy or the service, in a process that is kept to one core. */
export class Server {
  readonly url: string;
  /** The milliseconds from its launch to its first answer. */
  startUp = 0;
  readonly #core: number;
  readonly #log = newPath();
  readonly #child: ChildProcess;
  readonly #ended: Promise<unknown>;
  readonly #launchedAt = performance.now();

  constructor(core: number, command: readonly string[], url: string) {
    const log = openSync(this.#log, 'a');
    this.url = url;
    this.#core = core;
    this.#child = spawn(...onCore(core, command), {
      stdio: ['ignore', log, log],
      env: { ...process.env, NODE_EXTRA_CA_CERTS: url.startsWith('https:') ? CERTIFICATE : undefined },
    });
    this.#ended = once(this.#child, 'exit');
    closeSync(log);
  }

  async ready(): Promise<void> {
    while (!(await ask(this.url).catch(() => undefined))) {
      const isStarting = this.#child.exitCode === null && performance.now() - this.#launchedAt < START_WITHIN_MS;
      assert.ok(isStarting, `the server did not start:\n${this.log()}`);
      await sleep(5);
    }
    this.startUp = performance.now() - this.#launchedAt;
  }

  /** Lets it use both cores during `work`, so that Node's compiler can run beside the code that it compiles. */
  async onBothCores(work: () => Promise<unknown>): Promise<void> {
    const keepTo = (cores: string) => execFileSync(TASKSET, ['--all-tasks', '-pc', cores, String(this.#child.pid)]);
    keepTo('0,1');
    await work();
    keepTo(String(this.#core));
  }

  log(): string {
    return readFileSync(this.#log, 'utf8');
  }

  /** The microseconds for which its threads have run so far, in the kernel too. */
  processorTime(): number {
    const threads = `/proc/${this.#child.pid}/task`;
    const times = readdirSync(threads).map((id) =>
      Number.parseInt(readFileSync(`${threads}/${id}/schedstat`, 'utf8'), 10),
    );
    return times.reduce((sum, nanoseconds) => sum + nanoseconds) / 1_000;
  }

  /** The most that has been resident, in MiB. */
  peakMemory(): number {
    return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${this.#child.pid}/status`, 'utf8'))?.[1]) / 1_024;
  }

  async stop(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}
