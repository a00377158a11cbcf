// Processes in virtual time that share a rate, and the record of each call that they start.
import { fleet } from './fleet.js';

export interface Start {
  readonly at: number;
  readonly cost: number;
}

/** The most that was used within any period. `slack` shortens the period, for times that were taken a moment late. */
export function peakOf(starts: readonly Start[], per: number, slack = 0): number {
  const sorted = [...starts].sort((a, b) => a.at - b.at);
  let [peak, used, oldest] = [0, 0, 0];
  for (const { at, cost } of sorted) {
    used += cost;
    while (sorted[oldest].at <= at - per + slack) used -= sorted[oldest++].cost;
    peak = Math.max(peak, used);
  }
  return peak;
}

export function usedIn(starts: readonly Start[], from: number, to: number): number {
  return starts.reduce((total, { at, cost }) => (at >= from && at < to ? total + cost : total), 0);
}

export function sharing(rate, options = {}) {
  const world = fleet({ limit: { rate }, ...options });
  const starts = [];

  /** Gives the refusal's code, if there is one. */
  function call(process, cost = 1, wait = false) {
    const action = () => void starts.push({ at: world.time.now(), cost, by: process });
    return process.circuit.run(action, { cost, wait }).catch(({ code }) => code);
  }

  /** Keeps calls waiting in `process`, until it is dead or the returned function is called. */
  function batch(process, costOf = () => 1) {
    let isOver = false;
    const work = async () => {
      while (!isOver && !process.isDead && !(await call(process, costOf(), true)));
    };
    for (let worker = 0; worker < 3; worker++) void work();
    return () => {
      isOver = true;
    };
  }

  /** Makes a live call about every `gap` milliseconds, and counts them. */
  function live(process, gap, costOf = () => 1) {
    const tally = { made: 0, refused: 0 };
    const next = () => world.time.setTimeout(make, Math.ceil(gap * (0.5 + world.random())));
    async function make() {
      next();
      tally.made++;
      if (await call(process, costOf())) tally.refused++;
    }
    next();
    return tally;
  }

  const startsOf = (process) => starts.filter(({ by }) => by === process);
  return { ...world, starts, startsOf, call, batch, live };
}
