// Sorts the admin port's answers into cards. The port alone judges what needs a look.
import type { StateName } from '../../index.js';
import type { BacklogView } from '../backlog-views.js';
import type { Concern, GroupHeadline, Headline, Overview } from '../views.js';
import { count, figure } from '../wording.js';

/** What one card shows. */
export type Situation = CircuitSituation | OtherSituation;

interface Subject {
  /** It differs from every other card's, whatever users name their circuits. */
  readonly key: string;
  readonly name: string;
  readonly backlogs: readonly BacklogView[];
  /** Its own and its backlogs', the worst first. It is empty if all is well. */
  readonly concerns: readonly Concern[];
}

/** A circuit or a group with its backlogs, at the admin port's time `now`. */
export interface CircuitSituation extends Subject {
  readonly headline: Headline | GroupHeadline;
  readonly now: number;
}

/** Backlogs that have no circuit here, or the routes that have refused signatures. */
export interface OtherSituation extends Subject {
  readonly headline?: undefined;
  readonly note: string;
  readonly routes?: Overview['refusedSignatures'];
}

const UNUSED = {
  name: 'Unused backlogs',
  note: 'No route uses these any more. Their entries are kept, and are replayed if the route comes back.',
};
const STORE_ONLY = { name: 'Backlogs that only store', note: 'Other processes deliver their entries.' };
const SIGNATURES = {
  name: 'Refused signatures',
  note: 'These routes have turned away requests with a missing or wrong signature since the gateway started.',
};

export function situationsOf(overview: Overview, allBacklogs: readonly BacklogView[]): Situation[] {
  const byCircuit = new Map<string | undefined, BacklogView[]>();
  for (const backlog of allBacklogs)
    byCircuit.set(backlog.circuit, [...(byCircuit.get(backlog.circuit) ?? []), backlog]);

  const situations = overview.headlines.map((headline): Situation => {
    const { name } = headline;
    const backlogs = byCircuit.get(name) ?? [];
    const concerns = concernsOf([headline, ...backlogs]);
    return { key: `circuit ${name}`, name, headline, backlogs, concerns, now: overview.now };
  });

  const backlogs = byCircuit.get(undefined);
  if (backlogs) {
    const words = backlogs[0]?.onlyStores ? STORE_ONLY : UNUSED;
    situations.push({ key: 'backlogs', ...words, backlogs, concerns: concernsOf(backlogs) });
  }

  const routes = overview.refusedSignatures?.filter((route) => route.count > 0) ?? [];
  const concerns = concernsOf([overview]);
  if (routes.length + concerns.length > 0) {
    situations.push({ key: 'signatures', ...SIGNATURES, backlogs: [], concerns, routes });
  }
  return situations;
}

function concernsOf(views: readonly Pick<Headline, 'concernDetails'>[]): Concern[] {
  return views.flatMap((view) => view.concernDetails ?? []).sort((one, other) => rankOf([other]) - rankOf([one]));
}

/** 0 if all is well, 1 for a warning, 2 if something is failing, and 3 in an outage. The worst of `concerns` must come first. */
export function rankOf([worst]: readonly (Concern | undefined)[] = []): number {
  if (!worst) return 0;
  if (worst.kind === 'outage') return 3;
  return worst.severity === 'failing' ? 2 : 1;
}

/** A group is shown in the worst state that any of its circuits has. */
export function stateOf(headline: Situation['headline']): StateName {
  if (!headline) return 'closed';
  if ('state' in headline) return headline.state;
  return (['open', 'half-open'] as const).find((state) => headline.states[state] > 0) ?? 'closed';
}

/** Such as "1 circuit open, 19 closed". If the states alone would hide some trouble, it adds how much there is. */
export function summarise(situations: readonly Situation[]): string {
  const headlines = situations.flatMap(({ headline }) => headline ?? []);
  const tallies = (['open', 'half-open', 'closed'] as const).flatMap((state) => {
    const length = headlines.reduce(
      (sum, each) => sum + ('states' in each ? each.states[state] : Number(each.state === state)),
      0,
    );
    return length > 0 ? [{ state, length }] : [];
  });
  const states =
    tallies
      .map(({ state, length }, place) => `${place === 0 ? count(length, 'circuit') : figure(length)} ${state}`)
      .join(', ') || 'No circuits';
  const troubled = situations.filter(({ concerns }) => concerns.length > 0);
  const isHidden = troubled.some(({ headline }) => stateOf(headline) === 'closed');
  return isHidden ? `${states}; ${count(troubled.length, 'needs', 'need')} a look` : states;
}
