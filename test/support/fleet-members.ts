// Members of a fleet on a real store, each in a process or a worker thread that ends with the test.
import { fork } from 'node:child_process';
import { Worker } from 'node:worker_threads';

const SCRIPT = new URL('./fleet-process.js', import.meta.url);

export function startMember(atEnd, { inThread = false, ...settings }) {
  const argv = [JSON.stringify({ name: 'orders', ...settings })];
  const child = inThread ? new Worker(SCRIPT, { argv, execArgv: [] }) : fork(SCRIPT, argv, { execArgv: [] });
  const post = (message) => (inThread ? child.postMessage(message) : child.send(message));
  const exited = new Promise((resolve) => child.on('exit', resolve));
  const answers = [];
  child.on('message', ({ id, result }) => answers[id](result));

  const ask = (command, argument = undefined) =>
    new Promise((resolve, reject) => {
      post({ id: answers.push(resolve) - 1, command, argument });
      exited.then((code) => reject(new Error(`the member exited with ${code} during "${command}"`)));
    });
  async function kill() {
    if (inThread) await child.terminate();
    else child.kill('SIGKILL');
    await exited;
  }
  /** Stops talking to it, and gives its exit code once it has exited by itself. */
  function end() {
    post({ command: 'end' });
    return exited;
  }
  atEnd(kill);
  return { ask, kill, end };
}
