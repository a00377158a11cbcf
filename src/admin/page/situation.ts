import type { StateName } from '../../index.js';
import type { BacklogView } from '../backlog-views.js';
import type { GroupHeadline, Headline } from '../views.js';

/** A circuit or a group with its backlogs, at the admin port's time `now`. */
export interface Situation {
  readonly headline: Headline | GroupHeadline;
  readonly backlogs: readonly BacklogView[];
  readonly now: number;
  /** What about it or its backlogs deserves a look. It is empty if all is well. */
  readonly concerns: readonly string[];
}

export function situationOf(headline: Situation['headline'], backlogs: readonly BacklogView[], now: number): Situation {
  return { headline, backlogs, now, concerns: [...(headline.concerns ?? []), ...backlogConcerns(backlogs)] };
}

export function backlogConcerns(backlogs: readonly BacklogView[]): string[] {
  return backlogs.flatMap(({ concerns }) => concerns);
}

/** A group is shown in the worst state that any of its circuits has. */
export function stateOf(headline: Situation['headline']): StateName {
  if ('state' in headline) return headline.state;
  return (['open', 'half-open'] as const).find((state) => headline.states[state] > 0) ?? 'closed';
}

/** 0 if all is well, 1 if it is closed but needs a look, and 2 if it is open or half-open. */
export function severityOf(situation: Situation | undefined): number {
  if (!situation || situation.concerns.length === 0) return 0;
  return stateOf(situation.headline) === 'closed' ? 1 : 2;
}
