import { setTimeout as sleep } from 'node:timers/promises';
import { format } from '../statistics.js';
import type { Rig } from './rig.js';
import type { Sent } from './traffic.js';

type Figures = Record<string, string | number>;

export interface Scenario {
  /** For each proxy. */
  readonly perSecond: number;
  /** The traffic is too heavy for the proxies to run at the same time. */
  readonly isOneByOne?: true;
  readonly hasStandby?: true;
  /** Brings the fault about while the traffic runs. It gives the function that sums up one proxy's requests. */
  play(rig: Rig): Promise<(sent: readonly Sent[]) => Figures>;
}

const hasFailed = ({ servedBy }: Sent): boolean => servedBy === undefined;
const since = (sent: readonly Sent[], start: number): Sent[] => sent.filter(({ at }) => at >= start);
const share = (sent: readonly Sent[], test: (each: Sent) => boolean): string =>
  `${format((100 * sent.filter(test).length) / sent.length, 2)}%`;
const span = (milliseconds: number): string => (Number.isFinite(milliseconds) ? `${format(milliseconds)} ms` : 'never');

/** Such as `3 × 502, 1 × HeadersTimeoutError`. */
function failures(sent: readonly Sent[]): string {
  const counts = new Map<string, number>();
  for (const { result } of sent.filter(hasFailed)) counts.set(result, (counts.get(result) ?? 0) + 1);
  return [...counts].map(([result, count]) => `${count} × ${result}`).join(', ') || 'none';
}

function oneHostIs(behaviour: 'failing' | 'hung'): Scenario {
  return {
    perSecond: 200,
    async play(rig) {
      const start = performance.now();
      await rig.make('a', behaviour);
      await sleep(30_000);
      return (all) => {
        const sent = since(all, start);
        return { requests: sent.length, failed: failures(sent), share: share(sent, hasFailed) };
      };
    },
  };
}

export const SCENARIOS: Record<string, Scenario> = {
  'one of three is killed': {
    perSecond: 500,
    isOneByOne: true,
    async play(rig) {
      const killed = performance.now();
      await rig.kill('a');
      const dead = performance.now();
      await sleep(2_000);
      return (sent) => {
        const inFlight = sent.filter(({ at, endedAt }) => at < dead && endedAt >= killed);
        return {
          'in flight, on any host': inFlight.length,
          'failed of these': failures(inFlight),
          'sent later': since(sent, dead).length,
          'failed of those': failures(since(sent, dead)),
          'failed earlier': failures(sent.filter(({ endedAt }) => endedAt < killed)),
        };
      };
    },
  },

  'one of three answers 503': oneHostIs('failing'),
  'one of three hangs': oneHostIs('hung'),

  'one of three is ten times slower': {
    perSecond: 200,
    async play(rig) {
      const start = performance.now();
      await rig.make('a', 'slow');
      await sleep(10_000);
      return (sent) => ({
        'its share': share(since(sent, start), ({ servedBy }) => servedBy === 'a'),
        failed: failures(since(sent, start)),
      });
    },
  },

  'all die, and there is a standby': {
    perSecond: 100,
    hasStandby: true,
    async play(rig) {
      const death = performance.now();
      await rig.kill('a', 'b', 'c');
      await sleep(5_000);
      await rig.revive('a', 'b', 'c');
      const revival = performance.now();
      await sleep(20_000);
      return (sent) => {
        const atStandby = sent.filter(({ servedBy }) => servedBy === 'standby');
        const back =
          since(sent, revival).find((each) => !hasFailed(each) && each.servedBy !== 'standby')?.at ?? Infinity;
        const shareAfter = (seconds: number): string => {
          const second = since(sent, back + 1_000 * seconds).filter(({ at }) => at < back + 1_000 * (seconds + 1));
          return second.length === 0
            ? '-'
            : share(second, ({ servedBy }) => servedBy === 'standby').replace(/\.\d+/, '');
        };
        return {
          'first answer from it': span(Math.min(...atStandby.map(({ endedAt }) => endedAt)) - death),
          failed: failures(since(sent, death)),
          'first request back': span(back - revival),
          "standby's share 0, 1, 2, 4 and 8 s later": [0, 1, 2, 4, 8].map(shareAfter).join(' '),
        };
      };
    },
  },
};
