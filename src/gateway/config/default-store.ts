// Where a config's backlogs are if it does not say. Two configs in one folder, such as staging.yaml and
// production.yaml, often name their services alike, so with one file each would replay the other's requests.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Context } from './context.js';
import type { Config } from './schema.js';
import { urlsOf } from './services.js';

const FOLDER = '.recloser';
const NAMED_FOR_CONFIG = /^(.+)\.backlog\.db$/;

/** The store's URL, relative to the config's folder. */
export function defaultStoreOf(configFile: string): string {
  return `sqlite:${FOLDER}/${basename(configFile)}.backlog.db`;
}

/**
 * Refuses the default store if a backlog's service gets a URL from a variable. Such a config may serve several
 * deployments, which would then share one file. The gateway cannot tell a second deployment from a service that has
 * moved and must still get its requests, so the operator has to name the store.
 */
export function checkDefaultStore(
  { services, routes }: Config,
  filled: ReadonlySet<string>,
  store: string,
  context: Context,
): void {
  for (const [name, config] of Object.entries(services)) {
    const variable = urlsOf(name, config).find(({ text }) => filled.has(text));
    if (!variable || !routes.some(({ service, backlog }) => backlog && service === name)) continue;
    context.refuse(
      variable.at,
      "has a variable, so one deployment could replay another's backlog; give backlogStore, " +
        `such as sqlite:${FOLDER}/\${DEPLOYMENT}.db, or ${store} if there is only one`,
    );
  }
}

/** The files of configs that were beside this one, and have been renamed or removed. */
export function orphanedStores(configFile: string): string[] {
  const home = dirname(resolve(configFile));
  const folder = join(home, FOLDER);
  const isOrphan = (name: string): boolean => {
    const config = NAMED_FOR_CONFIG.exec(name)?.[1];
    return config !== undefined && !existsSync(join(home, config));
  };
  try {
    const orphans = readdirSync(folder).filter(isOrphan);
    return orphans.map((name) => join(folder, name));
  } catch {
    // Most gateways have no such folder.
    return [];
  }
}
