// Where a config's backlogs are if it does not say. Two configs in one folder, such as staging.yaml and
// production.yaml, often name their services alike, so with one file each would replay the other's requests.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

const FOLDER = '.recloser';
const NAMED_FOR_CONFIG = /^(.+)\.backlog\.db$/;

/** The store's URL, relative to the config's folder. */
export function defaultStoreOf(configFile: string): string {
  return `sqlite:${FOLDER}/${basename(configFile)}.backlog.db`;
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
