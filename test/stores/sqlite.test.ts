import { sqliteStore } from 'recloser/sqlite';
import { onTestFinished } from 'vitest';
import { scratchFile } from '../support/scratch.js';
import { backlogStoreContract } from './backlog-contract.js';

backlogStoreContract((clock) => {
  const path = scratchFile();
  return () => {
    const store = sqliteStore(path, { clock });
    onTestFinished(() => store.close());
    return store;
  };
});
