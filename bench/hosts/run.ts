import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { format } from '../statistics.js';
import { PROXIES } from './proxies.js';
import { Rig } from './rig.js';
import { SCENARIOS, type Scenario } from './scenarios.js';
import { startTraffic } from './traffic.js';

const WARM_UP = 3_000;

/** The proxies run at the same time, so each meets the same fault and the same noise. */
async function measure(scenario: Scenario, proxies: readonly string[]): Promise<object[]> {
  const rig = await Rig.start(proxies, scenario.hasStandby ?? false);
  try {
    const traffic = [...rig.urls].map(([proxy, url]) => ({ proxy, stop: startTraffic(url, scenario.perSecond) }));
    await sleep(WARM_UP);
    const figures = await scenario.play(rig);
    return await Promise.all(traffic.map(async ({ proxy, stop }) => ({ proxy, ...figures(await stop()) })));
  } finally {
    await rig.stop();
  }
}

/** What clients see when hosts fail behind the gateway, HAProxy and Caddy. `CASE=substring` picks the scenarios. */
export async function run(): Promise<void> {
  const chosen = Object.entries(SCENARIOS).filter(([name]) => name.includes(process.env.CASE ?? ''));
  if (chosen.length === 0) throw new Error(`CASE is in none of these: ${Object.keys(SCENARIOS).join('; ')}`);
  const proxies = Object.keys(PROXIES);
  for (const [name, scenario] of chosen) {
    const rows: object[] = [];
    for (const group of scenario.isOneByOne ? proxies.map((proxy) => [proxy]) : [proxies]) {
      rows.push(...(await measure(scenario, group)));
    }
    console.log(`\n${name}, at ${scenario.perSecond} requests a second (load average ${format(loadavg()[0] ?? 0, 1)})`);
    console.table(rows);
  }
}
