// Requests a second through each proxy, which has a core to itself. wrk and the service share another.
// `CASE=uploads` runs only the cases with that text in their titles, and `ROUNDS=9` gives each that many rounds.
import assert from 'node:assert/strict';
import { freePort } from '../../tools/throwaway-server.js';
import { alternate } from '../rounds.js';
import type { Scope } from '../scope.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { type Case, LINEUPS, type Lineup } from './cases.js';
import type { Contender } from './contenders.js';
import { ask, Server } from './server.js';
import { requestsServed, SECURE_SERVICE, SERVICE, startService } from './service.js';
import type { Traffic } from './traffic.js';
import { type Load, wrk } from './wrk.js';

/** The seconds for which a Node proxy is warmed up, before its first case and before each later one. */
const WARM_UP = { first: 3, later: 1 };

/** A contender that is running. */
interface Entrant extends Contender {
  readonly server: Server;
  readonly traffic: Traffic;
}

interface Round extends Load {
  /** The proxy's processor time for each request, in microseconds. Unlike the rate, wrk and the service do not cap it. */
  readonly cost: number;
}

/** In runs as short as a round, so that the code for closing connections is warm too. */
async function warmUp(server: Server, traffic: Traffic, seconds: number): Promise<void> {
  for (let run = 0; run < seconds; run++) await server.onBothCores(() => wrk(server.url, traffic, 1));
}

/** Loads a proxy for a second. It fails unless every request reached the service, and got a good answer. */
async function measure({ name, server, traffic, refuses }: Entrant): Promise<Round> {
  const [served, time] = [await requestsServed(), server.processorTime()];
  const load = await wrk(server.url, traffic, 1);
  const cost = (server.processorTime() - time) / load.requests;
  assert.deepEqual([name, load.unserved, load.hadSocketErrors], [name, refuses ? load.requests : 0, false]);
  assert.ok(refuses || (await requestsServed()) - served >= load.requests, `${name}: the service missed requests`);
  return { ...load, cost };
}

/** Fails unless bodies pass whole both ways, and the contender is set up as its name says. */
async function check({ name, server, traffic, refuses, proves }: Entrant, rounds: readonly Round[]): Promise<void> {
  const { method, path, body = null, answer } = traffic;
  const { headers, text } = await ask(server.url + path, { method, body });
  assert.ok(refuses || text === answer, `${name}: the answer is wrong`);
  if (path === '/upload')
    assert.ok(Number(headers.get('bytes-received')) > Number(body?.length), `${name}: the upload was cut`);
  const requests = rounds.reduce((sum, round) => sum + round.requests, 0);
  assert.ok((await proves?.(server, requests)) ?? true, `${name}: it was not set up as its name says`);
}

/** What the proxy adds to the time of a request, for one connection that sends without a pause. */
async function addedTime(entrant: Entrant, direct: Load): Promise<object> {
  const single = await measure({ ...entrant, traffic: { ...entrant.traffic, connections: 1 } });
  return {
    'added at the median': `${format(single.median - direct.median)} µs`,
    'at the 99th percentile': `${format(single.p99 - direct.p99)} µs`,
  };
}

async function compare(
  entrants: ReadonlyMap<string, Entrant>,
  { title, rounds, traffic, timesRequests }: Case,
): Promise<void> {
  const results = await alternate([...entrants.keys()], Number(process.env.ROUNDS ?? rounds), (name) =>
    measure(entrants.get(name) as Entrant),
  );
  const direct = timesRequests && (await wrk(SERVICE, { ...traffic, connections: 1 }, 1));
  const table: Record<string, object> = {};
  let first: number[] | undefined;
  for (const [name, entrant] of entrants) {
    const own = results[name] as Round[];
    const rates = own.map(({ perSecond }) => perSecond);
    first ??= rates;
    table[name] = {
      'a second': format(median(rates)),
      'over the first': withSpread(ratios(rates, first), 2),
      'the first over it': format(median(ratios(first, rates)), 2),
      'processor time': `${format(median(own.map(({ cost }) => cost)), 1)} µs`,
      ...(direct && (await addedTime(entrant, direct))),
      'start-up': `${format(entrant.server.startUp)} ms`,
      'peak memory': `${format(entrant.server.peakMemory())} MiB`,
    };
    await check(entrant, own);
  }
  console.log(title);
  console.table(table);
}

async function runLineup({ contenders, tls, cases }: Lineup): Promise<void> {
  const servers = new Map<Contender, Server>();
  try {
    for (const contender of contenders) {
      const port = await freePort();
      const command = contender.command({ port, upstream: tls ? SECURE_SERVICE : SERVICE, tls: tls === true });
      const server = new Server(0, command, `${tls ? 'https' : 'http'}://127.0.0.1:${port}`);
      servers.set(contender, server);
      await server.ready();
    }
    for (const each of cases) {
      const entrants = [...servers].map(([contender, server]) => ({ traffic: each.traffic, ...contender, server }));
      for (const { server, traffic, isNative } of entrants) {
        if (!isNative) await warmUp(server, traffic, each === cases[0] ? WARM_UP.first : WARM_UP.later);
      }
      await compare(new Map(entrants.map((entrant) => [entrant.name, entrant])), each);
    }
  } finally {
    for (const server of servers.values()) await server.stop();
  }
}

export async function run(scope: Scope): Promise<void> {
  const { CASE = scope === 'headline' ? 'peers' : '' } = process.env;
  const isChosen = ({ title }: Case): boolean => title.includes(CASE);
  const lineups = LINEUPS.map((lineup) => ({ ...lineup, cases: lineup.cases.filter(isChosen) }));
  const chosen = lineups.filter(({ cases }) => cases.length > 0);
  const titles = LINEUPS.flatMap(({ cases }) => cases.map(({ title }) => title));
  assert.ok(chosen.length > 0, `CASE must be part of one of these: ${titles.join('; ')}`);
  const service = startService();
  try {
    await service.ready();
    for (const lineup of chosen) await runLineup(lineup);
  } finally {
    await service.stop();
  }
}
