import { COOLDOWN, guarded, type Setup, type Work } from './contender.js';
import { get, plainFetch, post, protectedFetch } from './fetching.js';
import { cockatiel, opossum, standIn } from './peers.js';
import * as recloser from './recloser.js';
import { fail, giveItems, giveList, giveRecord, readHost, readingItems, readSignal, succeed } from './work.js';

export interface Case {
  readonly recloser: Setup;
  readonly peers: Readonly<Record<string, Setup>>;
  readonly work: Work;
  /** Its calls are so slow that it needs this many times as long to warm up and be measured. */
  readonly stretch?: number;
}

function besideOpossum(setup: Setup, work = succeed): Case {
  return { recloser: setup, peers: { opossum: opossum() }, work };
}

function streaming(items: number): Case {
  return { recloser: readingItems(recloser.stream), peers: { opossum: readingOpossum }, work: giveItems(items) };
}

/** opossum guards only the call that gives the items. */
const readingOpossum: Setup = async (work) => ({ ...(await readingItems(opossum())(work)), check() {} });

const tuned = { 'cockatiel, tuned': cockatiel('full', { abortOnReturn: false }) };

export const CASES: Readonly<Record<string, Case>> = {
  'run, default options': {
    recloser: guarded(recloser.run()),
    peers: { opossum: opossum(), cockatiel: cockatiel(), ...tuned },
    work: succeed,
  },
  'no timeout': {
    recloser: guarded(recloser.run({ timeout: false })),
    peers: { opossum: opossum('bare'), cockatiel: cockatiel('bare') },
    work: succeed,
  },
  'a refusal while open': {
    recloser: guarded(recloser.run({ cooldown: COOLDOWN })),
    peers: { opossum: opossum(), cockatiel: cockatiel() },
    work: fail,
  },
  // opossum has no signal for each call.
  'an action that reads its signal': {
    recloser: guarded(recloser.run()),
    peers: { cockatiel: cockatiel(), ...tuned },
    work: readSignal,
  },
  'a fallback at hand': {
    recloser: guarded(recloser.runWith(() => ({ fallback: standIn }))),
    peers: { opossum: opossum('fallback'), cockatiel: cockatiel('fallback') },
    work: succeed,
  },
  'a group of 10 keys': besideOpossum(recloser.group(10)),
  'a group of 1,000 keys': besideOpossum(recloser.group(1_000)),
  protect: besideOpossum(recloser.protect),
  proxy: besideOpossum(recloser.proxy),
  retry: besideOpossum(recloser.run({ retry: {} })),
  acquire: besideOpossum(recloser.acquire),
  'wait: true': besideOpossum(recloser.runWith(() => ({ wait: true }))),
  "concurrency: 'auto'": besideOpossum(recloser.run({ limit: { concurrency: 'auto' } })),
  "the caller's signal, long-lived": besideOpossum(recloser.lastingSignal),
  "the caller's signal, new each call": besideOpossum(recloser.newSignals),
  'metrics, Prometheus': besideOpossum(recloser.prometheus),
  'metrics, OpenTelemetry': besideOpossum(recloser.openTelemetry),
  'stale, a record, 1 key': besideOpossum(recloser.stale(1), giveRecord),
  'stale, a record, 5,000 keys': besideOpossum(recloser.stale(5_000), giveRecord),
  'stale, 1,000 nested records': besideOpossum(recloser.stale(1), giveList(1_000)),
  '3 hosts': besideOpossum(recloser.hosts(3), readHost),
  '300 hosts': besideOpossum(recloser.hosts(300), readHost),
  hedge: besideOpossum(recloser.run({ hedge: true })),
  coalesce: besideOpossum(recloser.coalesce),
  'stream, 3 items': streaming(3),
  'stream, 1,000 items': streaming(1_000),
  'protectFetch, GET': { recloser: protectedFetch(get), peers: { fetch: plainFetch(get) }, work: succeed, stretch: 8 },
  'protectFetch, POST with a signal': {
    recloser: protectedFetch(post),
    peers: { fetch: plainFetch(post) },
    work: succeed,
    stretch: 8,
  },
};
