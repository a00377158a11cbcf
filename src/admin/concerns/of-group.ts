import type { Circuit } from '../../index.js';
import type { Concern, GroupHeadline } from '../views.js';
import { figure } from '../wording.js';
import { concernsAbout, failing, warning } from './concern.js';
import { circuitConcerns } from './of-circuit.js';

/** A group's concerns are counts. `first` are the circuits that have been in trouble longest, and serve as examples. */
export function groupConcerns(
  { name, states, troubled }: Pick<GroupHeadline, 'name' | 'states' | 'troubled'>,
  first: readonly Circuit[],
): Concern[] {
  // Each probe moves a circuit between open and half-open, so the two are counted together.
  const open = states.open + states['half-open'];
  const worstOf = (isClosed: boolean): Concern[] =>
    first
      .filter(({ state }) => (state === 'closed') === isClosed)
      .flatMap((circuit) => circuitConcerns(circuit, circuit.snapshot()).slice(0, 1));
  const examples = (concerns: readonly Concern[]): string | undefined =>
    concerns
      .map(({ subject, summary, cause }) => `${subject.slice(name.length + 1)}: ${cause ?? summary}`)
      .join('; ') || undefined;
  const ofClosed = worstOf(true);
  const closed = ofClosed.some(({ severity }) => severity === 'failing') ? failing : warning;
  return concernsAbout(name, [
    open > 0 && failing('members', `${figure(open)} open or half-open`, examples(worstOf(false))),
    troubled > open && closed('members', `${figure(troubled - open)} closed with trouble`, examples(ofClosed)),
  ]);
}
