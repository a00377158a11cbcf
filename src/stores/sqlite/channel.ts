import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Operations, Request, Session, WorkerResponse } from './operations.js';
import { largeBuffersIn } from './transfer.js';

type Arguments<Name extends keyof Operations> =
  Parameters<Operations[Name]> extends [Session, ...infer Rest] ? Rest : never;

/** The way to the worker thread, which starts with the first request and keeps the process alive only for an answer. */
export class Channel {
  readonly #path: string;
  readonly #now: () => number | undefined;
  #worker: Worker | undefined;
  /** In the order of the requests, as the replies come. */
  readonly #waiters: { resolve(result: never): void; reject(error: unknown): void; keepsAlive: boolean }[] = [];
  #closing: Promise<void> | undefined;

  constructor(path: string, now: () => number | undefined) {
    this.#path = path;
    this.#now = now;
  }

  ask<Name extends keyof Operations>(operation: Name, ...args: Arguments<Name>): Promise<ReturnType<Operations[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#closing) throw new Error(`${this.#path}: the store has been closed`);
      this.#worker ??= this.#start();
      this.#worker.postMessage({ operation, args, now: this.#now() } satisfies Request, largeBuffersIn(args));
      // Polls never end. Whoever waits for one, such as `ready()` or `drained()`, keeps the process alive itself.
      const isPoll = operation === 'readCircuits' || (operation === 'runRoutine' && args[0] === 'poll');
      this.#waiters.push({ resolve, reject, keepsAlive: !isPoll });
      this.#holdProcess();
    });
  }

  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  #start(): Worker {
    // The process's own flags, such as a loader or `--input-type`, are not meant for this thread.
    const options = { workerData: { path: this.#path }, execArgv: [] };
    const worker = new Worker(new URL('./worker.js', import.meta.url), options);
    let failure: unknown;
    worker.on('message', (reply: WorkerResponse) => this.#hear(reply));
    worker.on('error', (error) => {
      failure = error;
    });
    worker.on('exit', () => {
      this.#worker = undefined;
      failure ??= new Error(`${this.#path}: the store's thread stopped`);
      for (const waiter of this.#waiters.splice(0)) waiter.reject(failure);
    });
    return worker;
  }

  #hear(reply: WorkerResponse): void {
    const waiter = this.#waiters.shift();
    this.#holdProcess();
    if ('result' in reply) waiter?.resolve(reply.result as never);
    else waiter?.reject(Object.assign(new Error(reply.error), { code: reply.code }));
  }

  #holdProcess(): void {
    if (this.#closing || this.#waiters.some(({ keepsAlive }) => keepsAlive)) this.#worker?.ref();
    else this.#worker?.unref();
  }

  async #stop(): Promise<void> {
    const worker = this.#worker;
    if (!worker) return;
    worker.ref();
    worker.postMessage(null);
    await once(worker, 'exit');
  }
}
