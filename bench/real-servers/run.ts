// OUTAGE=seconds and CASE=substring choose: OUTAGE=30 CASE=gunicorn npm run bench -- real-servers
import { format, percent } from '../statistics.js';
import { type Outcome, surviveOutage } from './outage.js';
import { limitedNginx, mixedGunicorn, type RealServer } from './servers.js';

const { OUTAGE = '15', CASE = '' } = process.env;

const CASES: Record<string, RealServer> = {
  'nginx limit_req, 503': limitedNginx(503),
  'nginx limit_req, 429': limitedNginx(429),
  'nginx limit_req, 429 with Retry-After': limitedNginx(429, 1),
  'gunicorn, 80% 5 ms and 20% 400 ms': mixedGunicorn(),
};

export async function run(): Promise<void> {
  const chosen = Object.entries(CASES).filter(([name]) => name.toLowerCase().includes(CASE.toLowerCase()));
  if (chosen.length === 0)
    throw new Error(`No case has "${CASE}" in its name. There are: ${Object.keys(CASES).join('; ')}.`);
  if (!(Number(OUTAGE) > 0)) throw new Error(`OUTAGE is "${OUTAGE}"; give a number of seconds, such as 15.`);

  console.log(
    `\nA real server behind the gateway is killed for ${OUTAGE} s. Events take 40% of its capacity, and reads 10%.`,
  );
  console.log('Reads count from a second after the circuit closes. All the cases run at once.');
  const rows = chosen.map(async ([name, server]) => [
    name,
    summarize(await surviveOutage(server, 1_000 * Number(OUTAGE))),
  ]);
  console.table(Object.fromEntries(await Promise.all(rows)));
}

function summarize({ time, ideal, firstClosed, turnedAway, reopenings, reads, pending, lost }: Outcome): object {
  return {
    'closed (s)': format(firstClosed / 1_000, 1),
    'caught up (s)': format(time / 1_000, 1),
    'ideal (s)': format(ideal / 1_000, 1),
    'over the ideal': format(time / ideal, 2),
    'turned away': percent(turnedAway, 1),
    reopenings,
    'reads served': reads.made > 0 ? `${percent(reads.served / reads.made, 1)} of ${reads.made}` : 'none made',
    'still stored': pending,
    lost,
  };
}
