import type { BacklogFigures } from './backlog-views.js';

/** Judges a backlog, once for the page and the commands. It has no `stats` if its store cannot be read. */
export function backlogConcerns(stats: BacklogFigures | undefined, isUsed: boolean): string[] {
  if (!stats) return ['backlog unreadable'];
  const counts = { [isUsed ? 'pending' : 'not replayed']: stats.waiting, dead: stats.dead };
  return Object.entries(counts).flatMap(([state, count]) =>
    count > 0 ? `${count.toLocaleString('en')} ${state}` : [],
  );
}
