import { FLEET_KINDS, fleetScenario } from './scenarios.js';
import { printRecoveries, type Row } from './table.js';

const FIRST_SEED = 101;
const SERVICES = 30;
const SIZES = [1, 3, 8, 30];
const SIZE_OF_A_KIND = 8;

export async function run(): Promise<void> {
  console.log('\nRecovery of a fleet: live traffic spread evenly, and one process replaying the backlog.');
  const sizes = SIZES.map(
    (size): Row => ({ name: `fleet of ${size}`, services: SERVICES, scenario: (seed) => fleetScenario(seed, size) }),
  );
  const kinds = Object.entries(FLEET_KINDS).map(
    ([name, kind]): Row => ({
      name: `fleet of ${SIZE_OF_A_KIND}, ${name}`,
      services: SERVICES,
      scenario: (seed) => fleetScenario(seed, SIZE_OF_A_KIND, kind),
    }),
  );
  await printRecoveries([...sizes, ...kinds], FIRST_SEED);
}
