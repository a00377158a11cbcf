// This folder is the one judgement of what needs a look. The page and the commands only show its concerns.
import type { Concern } from '../views.js';

/** A concern, before it is given its subject. */
export type Finding = Omit<Concern, 'subject'>;

/** So many hosts, partitions or keys are named. The others are counted. */
export const PARTS_NAMED = 3;

export function concernsAbout(subject: string, findings: readonly (Finding | false | undefined)[]): Concern[] {
  return worstFirst(findings.flatMap((finding) => (finding ? { subject, ...finding } : [])));
}

/** The failing come first, and otherwise the order stays. */
export function worstFirst(concerns: readonly Concern[]): Concern[] {
  return [...concerns].sort((one, other) => Number(other.severity === 'failing') - Number(one.severity === 'failing'));
}

export function failing(kind: Finding['kind'], summary: string, cause?: string): Finding {
  return { kind, severity: 'failing', summary, cause };
}

export function warning(kind: Finding['kind'], summary: string, cause?: string): Finding {
  return { kind, severity: 'warning', summary, cause };
}

/** Keeps the first few findings about parts, and puts one in place of the rest. `rest` gives its summary. */
export function firstFew(findings: readonly Finding[], rest: (count: number) => string): Finding[] {
  const next = findings[PARTS_NAMED];
  if (!next) return [...findings];
  const others = { kind: next.kind, severity: next.severity, summary: rest(findings.length - PARTS_NAMED) };
  return [...findings.slice(0, PARTS_NAMED), others];
}

export function labelOf({ part, summary }: Finding): string {
  return part === undefined ? summary : `${part}: ${summary}`;
}

/** The two fields that a headline has if anything needs a look. */
export function concernFields(concerns: readonly Concern[]): {
  concerns?: string[];
  concernDetails?: readonly Concern[];
} {
  return concerns.length === 0 ? {} : { concerns: concerns.map(labelOf), concernDetails: concerns };
}
