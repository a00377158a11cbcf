import type { BacklogConcern, BacklogFigures } from './backlog-views.js';

/** Judges a backlog, once for the page and the commands. It has no `stats` if its store cannot be read. */
export function backlogConcerns(stats: BacklogFigures | undefined, isUsed: boolean): BacklogConcern[] {
  if (!stats) return [{ text: 'backlog unreadable', level: 'bad' }];
  const { dead, waiting } = stats;
  const concerns: BacklogConcern[] = [];
  if (dead > 0) concerns.push({ text: `${dead.toLocaleString('en')} dead`, level: 'bad' });
  if (waiting > 0) {
    const count = waiting.toLocaleString('en');
    concerns.push(
      isUsed ? { text: `${count} pending`, level: 'wary' } : { text: `${count} not replayed`, level: 'bad' },
    );
  }
  return concerns;
}
