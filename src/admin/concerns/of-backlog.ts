import type { BacklogFigures } from '../backlog-views.js';
import type { Standing } from '../backlogs/standings.js';
import type { Concern } from '../views.js';
import { count, figure } from '../wording.js';
import { concernsAbout, type Finding, failing, firstFew, warning } from './concern.js';

/** So many of the worst partitions are looked at. */
export const PARTITIONS_JUDGED = 100;

interface Judged {
  readonly name: string;
  /** Missing if the store cannot be read. */
  readonly stats?: BacklogFigures | undefined;
  readonly problem?: string | undefined;
  readonly isUsed: boolean;
}

/** A paused partition is no concern by itself, since a customer may be disabled for good. */
export function backlogConcerns({ name, stats, problem, isUsed }: Judged, standings: readonly Standing[]): Concern[] {
  if (!stats) return concernsAbout(name, [failing('store-lost', 'backlog unreadable', problem)]);
  const atLeast = standings.length >= PARTITIONS_JUDGED ? 'at least ' : '';
  const stalled = standings.flatMap((standing) => ofStanding(standing) ?? []);
  return concernsAbout(name, [
    ...firstFew(stalled, (others) => `${atLeast}${count(others, 'more partition')} stalled`),
    stats.paused && warning('paused', 'paused'),
    stats.waiting > 0 && warning('pending', `${figure(stats.waiting)} ${isUsed ? 'pending' : 'not replayed'}`),
    stats.dead > 0 && warning('dead', `${figure(stats.dead)} dead`),
  ]);
}

function ofStanding({ partition, stalled, cause, isUndecryptable }: Standing): Finding | undefined {
  const part = partition || undefined;
  if (isUndecryptable)
    return {
      ...failing('undecryptable', 'entries cannot be decrypted', 'a key is missing, or they are damaged'),
      part,
    };
  if (stalled === 'accepts-nothing') return { ...failing(stalled, 'accepts nothing', cause), part };
  if (stalled === 'behind-dead') return { ...failing(stalled, 'entries wait behind a dead one', cause), part };
  return undefined;
}
