import { type Clock, randomOf } from '../support/clock.js';
import { endOf, type Failure, type Gap, gapAfter, gapAfterRecovery, gapWhenEmpty, wakesEntries } from './policy/gap.js';
import type { PartitionView, ReplayRequest } from './store.js';

type StoredGap = NonNullable<PartitionView['gap']>;

/** The gap that a store has described at `now`, without any jitter. */
export function readGap({ state, age, hasNewEntry }: StoredGap, now: number): Gap {
  return { trouble: JSON.parse(state), triedAt: now - age, hasNewEntry, random: 0 };
}

/**
 * Holds a partition's gap, which `policy/gap.ts` explains, and keeps it in step with the store. The store's gap applies,
 * unless this process has a change that it has yet to write.
 */
export class GapKeeper {
  gap: Gap | undefined;
  /** Set by the partition's replayer. It is called when a delivery has ended the gap. */
  onEnd: ((wakesEntries: boolean) => void) | undefined;
  readonly #clock: Clock;
  readonly #maxGap: number;
  #hasChanged = false;

  constructor(clock: Clock, maxGap: number) {
    this.#clock = clock;
    this.#maxGap = maxGap;
  }

  get endsAt(): number {
    return endOf(this.gap, this.#maxGap);
  }

  get rounds(): number {
    return this.gap?.trouble.rounds ?? 0;
  }

  delivered(): void {
    const { gap } = this;
    if (!gap) return;
    this.#change(undefined);
    this.onEnd?.(wakesEntries(gap));
  }

  failed(failure: Omit<Failure, 'now' | 'random'>): void {
    const moment = { now: this.#clock.now(), random: randomOf(this.#clock) };
    this.#change(gapAfter(this.gap, { ...failure, ...moment }, this.#maxGap));
  }

  /** Call it when the circuit closes. */
  recovered(): void {
    this.#change(gapAfterRecovery(this.gap, this.#clock.now()));
  }

  /** Gives what the next commit has to write, if anything. If that commit fails, call `writeAgain`. */
  takeChange(): ReplayRequest['gap'] {
    if (!this.#hasChanged) return undefined;
    this.#hasChanged = false;
    const { gap } = this;
    return gap ? { state: JSON.stringify(gap.trouble), age: this.#clock.now() - gap.triedAt } : 'none';
  }

  writeAgain(): void {
    this.#hasChanged = true;
  }

  hear({ gap: stored, pending }: PartitionView): void {
    if (this.#hasChanged) return;
    this.gap = stored && this.#adopted(stored);
    if (pending === 0) this.#change(gapWhenEmpty(this.gap));
  }

  #adopted(stored: StoredGap): Gap {
    const known = this.gap;
    const gap = readGap(stored, this.#clock.now());
    const { trouble } = gap;
    const isKnown = known?.trouble.rounds === trouble.rounds && known.trouble.lasted === trouble.lasted;
    if (isKnown) return { ...gap, triedAt: known.triedAt, random: known.random };
    return { ...gap, random: randomOf(this.#clock) };
  }

  #change(gap: Gap | undefined): void {
    if (gap === this.gap) return;
    this.gap = gap;
    this.#hasChanged = true;
  }
}
