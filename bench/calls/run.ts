// CASE=stale PASSES=1 npm run bench -- calls
import { type ChildProcess, fork } from 'node:child_process';
import { alternate } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { CASES, type Case } from './cases.js';
import { serveOrders } from './fetching.js';

/** Each pass has new processes, since the compiler does not give the same code twice. */
const { CASE = '', PASSES = '3' } = process.env;

const ROUNDS = 5;

type Times = Record<string, number[]>;

/** The cost of one call, for each way to make it, beside the peers'. */
export async function run(): Promise<void> {
  const chosen = Object.entries(CASES).filter(([title]) => title.toLowerCase().includes(CASE.toLowerCase()));
  if (chosen.length === 0) throw new Error(`No case has "${CASE}" in its title:\n${Object.keys(CASES).join('\n')}`);
  const server = await serveOrders();
  const rows = [];
  for (const [title, each] of chosen) {
    const passes: Times[] = [];
    for (let pass = 0; pass < Number(PASSES); pass++) passes.push(await measure(title, each, server.url));
    const timesOf = (name: string): number[] => passes.flatMap((times) => times[name] ?? []);
    for (const peer of Object.keys(each.peers)) {
      rows.push({
        case: title,
        'Recloser, ns': format(median(timesOf('recloser'))),
        peer,
        'the peer, ns': format(median(timesOf(peer))),
        'times as fast': withSpread(ratios(timesOf(peer), timesOf('recloser')), 2),
      });
    }
  }
  server.close();
  console.table(rows);
}

async function measure(title: string, { peers }: Case, url: string): Promise<Times> {
  const names = ['recloser', ...Object.keys(peers)];
  // Node warns of cockatiel's many listeners on one signal when its limit is checked.
  const options = { env: { ...process.env, ORDER_URL: url }, execArgv: [...process.execArgv, '--no-warnings'] };
  const children = names.map((name) => fork(new URL('measure.ts', import.meta.url), [title, name], options));
  const takeTurn = (name: string) => ask(children[names.indexOf(name)] as ChildProcess, 'time');
  try {
    await Promise.all(children.map((child) => ask(child)));
    // This round does not count. It is the first in which a contender's calls follow a pause.
    await alternate(names, 1, takeTurn);
    const times = await alternate(names, ROUNDS, takeTurn);
    await Promise.all(children.map((child) => ask(child, 'check')));
    return times;
  } finally {
    for (const child of children) child.kill();
  }
}

/** Sends the order, if there is one, and gives the child's next message. */
function ask(child: ChildProcess, order?: 'time' | 'check'): Promise<number> {
  return new Promise((resolve, reject) => {
    const onExit = (): void => reject(new Error(`The contender failed: ${child.spawnargs.slice(-2).join(', ')}`));
    child.once('exit', onExit).once('message', (answer) => {
      child.off('exit', onExit);
      resolve(answer as number);
    });
    if (order) child.send(order);
  });
}
