// The probes that reach a service in an outage, from eight processes and from one.
import { format } from '../statistics.js';
import { onEachStore } from './places.js';
import { type Role, withTeam } from './team.js';

const OUTAGE = 30_000;

export async function run(): Promise<void> {
  await onEachStore(async (label, address) => {
    const [one, eight] = await Promise.all([probesFrom(1, address), probesFrom(8, address)]);
    console.log(
      `${label}: ${eight} probes from eight processes and ${one} from one, ${format(eight / one, 2)} times as many`,
    );
  });
}

function probesFrom(size: number, address: string): Promise<number> {
  return withTeam(address, size, async (play) => {
    const accounts = await play(Array<Role>(size).fill({ callEvery: 20, failsFrom: 0 }), OUTAGE);
    return accounts.reduce((sum, { probes }) => sum + probes, 0);
  });
}
