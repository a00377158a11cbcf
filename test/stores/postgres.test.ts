import { postgresStore } from 'recloser/postgres';
import { Database } from '../../dist/stores/postgres/database.js';
import { fleetStorage } from '../../dist/stores/postgres/fleet.js';
import { Listener } from '../../dist/stores/postgres/listener.js';
import { scratchPool, scratchSchema } from '../support/postgres.js';
import { backlogStoreContract } from './backlog-contract.js';
import { fleetStorageContract } from './fleet-contract.js';

/** The least helpful pool that a user might bring. */
const AWKWARD = {
  max: 1,
  options: '-c default_transaction_isolation=serializable -c search_path=nowhere -c bytea_output=escape',
  types: { getTypeParser: () => () => 'misread' },
};

backlogStoreContract((clock) => {
  const schema = scratchSchema();
  return () => postgresStore(scratchPool(AWKWARD), { schema, clock });
});

fleetStorageContract(
  () => {
    const schema = scratchSchema();
    return () => {
      const pool = scratchPool(AWKWARD);
      return fleetStorage(new Database(pool, schema, undefined), new Listener(pool));
    };
  },
  { watches: true },
);
