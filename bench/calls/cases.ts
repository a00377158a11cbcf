import type { Contender, Protection } from './contenders.js';

export interface Case {
  readonly title: string;
  readonly protection: Protection;
  readonly work: 'succeed' | 'fail' | 'read the signal';
  readonly peers: readonly Contender[];
}

export const CASES: readonly Case[] = [
  { title: 'breaker, timeout and limit', protection: 'full', work: 'succeed', peers: ['opossum', 'cockatiel'] },
  { title: 'no timeout', protection: 'bare', work: 'succeed', peers: ['opossum', 'cockatiel'] },
  { title: 'a refusal while open', protection: 'full', work: 'fail', peers: ['opossum', 'cockatiel'] },
  // opossum has no signal for each call.
  { title: 'a call that reads its signal', protection: 'full', work: 'read the signal', peers: ['cockatiel'] },
  { title: 'a call with a fallback', protection: 'fallback', work: 'succeed', peers: ['opossum', 'cockatiel'] },
];
