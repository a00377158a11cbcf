import type { Situation } from './circuit-card.js';
import { figure } from './wording.js';

/** What about a circuit deserves a look, each in a word or two. Empty if all is well. */
export function concerns({ circuit, backlogs }: Situation): string[] {
  const total = (state: 'pending' | 'dead') => backlogs.reduce((sum, { stats }) => sum + (stats?.[state] ?? 0), 0);
  const found: string[] = [];
  if (circuit.hold) found.push(`held ${circuit.state}`);
  else if (circuit.state !== 'closed') found.push(circuit.state);
  if (circuit.pacer?.ramping) found.push('ramping');
  if (circuit.fleet?.store === 'lost') found.push('state store lost');
  if (backlogs.some(({ stats }) => !stats)) found.push('backlog unreadable');
  if (total('pending') > 0) found.push(`${figure(total('pending'))} pending`);
  if (total('dead') > 0) found.push(`${figure(total('dead'))} dead`);
  return found;
}
