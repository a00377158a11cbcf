import { postgresStore } from 'recloser/postgres';
import { scratchPool, scratchSchema } from '../support/postgres.js';
import { backlogStoreContract } from './backlog-contract.js';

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
