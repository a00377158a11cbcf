import * as contender from './contenders.js';
import { BARE, BROWSER, downloads, POSTS, type Traffic, uploads } from './traffic.js';

/** One table. The proxies take turns under the same traffic, and each is compared with the first. */
export interface Case {
  readonly title: string;
  readonly traffic: Traffic;
  /** Each lasts a second for each contender. */
  readonly rounds: number;
  /** Whether to measure what each adds to a request's time, too. */
  readonly timesRequests?: true;
}

/** Proxies that are started once, and stay up for all these cases. */
export interface Lineup {
  readonly contenders: readonly contender.Contender[];
  readonly tls?: true;
  readonly cases: readonly Case[];
}

const { RECLOSER, PEERS } = contender;

export const LINEUPS: readonly Lineup[] = [
  {
    contenders: [RECLOSER, ...PEERS, contender.PASS_THROUGH],
    cases: [
      { title: 'peers, bare GETs', traffic: BARE, rounds: 5, timesRequests: true },
      { title: "peers, a browser's GETs", traffic: BROWSER, rounds: 3 },
    ],
  },
  {
    contenders: [RECLOSER, contender.STALE, contender.OBSERVED, contender.THREE_HOSTS, contender.REFUSING],
    cases: [
      { title: 'features, bare GETs', traffic: BARE, rounds: 5 },
      { title: "features, a browser's GETs", traffic: BROWSER, rounds: 3 },
    ],
  },
  {
    contenders: [contender.FIRST_ROUTE, contender.LAST_ROUTE],
    cases: [{ title: 'routes', traffic: BARE, rounds: 5 }],
  },
  {
    contenders: [RECLOSER, contender.BACKLOG, contender.ORDERED],
    cases: [{ title: 'small POSTs', traffic: POSTS, rounds: 5 }],
  },
  {
    contenders: [RECLOSER, contender.WITH_V8_FLAGS, ...PEERS],
    cases: [
      { title: 'downloads of 100 kB', traffic: downloads('100kB'), rounds: 3 },
      { title: 'downloads of 10 MB', traffic: downloads('10MB'), rounds: 3 },
      { title: 'uploads of 100 kB', traffic: uploads('100kB'), rounds: 3 },
      { title: 'uploads of 10 MB', traffic: uploads('10MB'), rounds: 3 },
    ],
  },
  {
    contenders: [RECLOSER, ...PEERS],
    tls: true,
    // Each round opens its connections anew. With few of them, it times requests rather than handshakes.
    cases: [{ title: 'TLS on both sides', traffic: { ...BARE, connections: 16 }, rounds: 3 }],
  },
];
