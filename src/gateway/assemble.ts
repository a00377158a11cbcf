import { existsSync } from 'node:fs';
import type { Logger } from 'pino';
import type { Reload } from '../admin/views.js';
import { fitConnections, logFit } from './descriptors.js';
import { Gateway } from './gateway.js';
import type { Plan } from './plan.js';
import { ReloadError, Reloader } from './reload.js';
import { type OpenedBacklogStore, openBacklogStore, openStores } from './stores/open.js';

export interface Assembled {
  readonly gateway: Gateway;
  /** Applies the plan that `read` gives now. It logs what came of that, and rejects if nothing has changed. */
  reload(): Promise<Reload>;
}

/** Opens the stores that a plan names, and starts a gateway on them. */
export async function assemble(plan: Plan, read: () => Promise<Plan>, log: Logger): Promise<Assembled> {
  const fit = fitConnections(plan.limits?.connections);
  const limits = { ...plan.limits, connections: fit.connections, surplus: fit.surplus };
  let { store, backlogStore } = await openStores(plan.store, needsBacklogStore(plan) ? plan.backlogStore : undefined);
  backlogStore?.keyring.use(plan.backlogKeys);
  const withStores = (kept: OpenedBacklogStore | undefined) => ({
    backlogStore: kept,
    holdStore: store ? undefined : kept,
  });

  async function apply(next: Plan, running: Plan): Promise<Gateway> {
    // Applying the rest could replay the old store's requests to services that are meant for the new one.
    if (backlogStore && next.backlogStore.target !== running.backlogStore.target) {
      throw new ReloadError('a change to backlogStore needs a restart; recloser backlog move takes the entries along');
    }
    const opened = !backlogStore && needsBacklogStore(next) ? await openBacklogStore(next.backlogStore) : undefined;
    opened?.keyring.use(next.backlogKeys);
    try {
      const gateway = await starting;
      await gateway.apply({ ...next, ...withStores(backlogStore ?? opened) });
      backlogStore ??= opened;
      backlogStore?.keyring.use(next.backlogKeys);
      return gateway;
    } catch (error) {
      await opened?.close();
      throw error;
    }
  }

  const reloader = new Reloader(plan, read, apply, log);
  const reload = (): Promise<Reload> => reloader.reload();
  const starting = Gateway.start({ ...plan, limits, store, ...withStores(backlogStore), reload, log });
  const gateway = await starting;
  logFit(fit, log);
  return { gateway, reload };
}

/** Removing the last backlog route must not hide its entries, so a store that may hold some is opened too. */
function needsBacklogStore({ routes, backlogStore }: Plan): boolean {
  return routes.some(({ backlog }) => backlog) || backlogStore.kind !== 'sqlite' || existsSync(backlogStore.target);
}
