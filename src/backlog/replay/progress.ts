const SAMPLE_EVERY = 500;
const LOOK_BACK = 3_000;

/** Tells how long the replay will take, from how fast the pending entries have been getting fewer. */
export class Progress {
  readonly #samples: { readonly at: number; readonly pending: number }[] = [];

  note(pending: number, now: number): void {
    if (now - (this.#samples.at(-1)?.at ?? -Infinity) < SAMPLE_EVERY) return;
    this.#samples.push({ at: now, pending });
    while (now - (this.#samples[1]?.at ?? now) >= LOOK_BACK) this.#samples.shift();
  }

  /** It gives `undefined` unless the backlog is shrinking. */
  timeLeft(pending: number, now: number): number | undefined {
    if (pending === 0) return 0;
    // The rate is measured from the peak. Earlier samples are from the outage, and would make the replay seem slower.
    const peak = this.#samples.reduce((a, b) => (b.pending >= a.pending ? b : a), { at: now, pending: 0 });
    if (peak.pending <= pending || peak.at === now) return undefined;
    return Math.round((pending * (now - peak.at)) / (peak.pending - pending));
  }
}
