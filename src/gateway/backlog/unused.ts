import type { Logger } from 'pino';
import type { UnusedBacklogs } from '../../admin/backlogs/backlogs.js';
import type { OpenedBacklogStore } from '../stores/open.js';

/**
 * Finds the backlogs that hold entries and that no route uses. It logs those that are not `known` yet, and changes none.
 */
export async function findUnused(
  store: OpenedBacklogStore,
  isInUse: (name: string) => boolean,
  known: readonly string[],
  log: Logger,
): Promise<UnusedBacklogs> {
  // A failure here does not stop the gateway, since no route depends on this list.
  const stored = await store.backlogs().catch((error: Error) => {
    log.warn({ store: store.location }, `The backlogs in ${store.location} cannot be listed: ${error.message}`);
  });
  if (!stored) return { store, names: known };
  const unused = stored.filter(({ name }) => !isInUse(name));
  for (const { name, scheduled, pending, dead } of unused.filter(({ name }) => !known.includes(name))) {
    log.warn(
      { backlog: name, store: store.location, pending, dead, unused: true },
      `Backlog ${name} holds ${scheduled ? `${scheduled} scheduled, ` : ''}${pending} pending and ${dead} dead, but no route here uses it. ` +
        'They are kept: bring its route back to replay them',
    );
  }
  return { store, names: unused.map(({ name }) => name) };
}
