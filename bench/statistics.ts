/** The value that `share` of the samples are at or below. */
export function quantile(samples: readonly number[], share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.max(Math.ceil(share * sorted.length) - 1, 0)] ?? Number.NaN;
}

export function median(samples: readonly number[]): number {
  return quantile(samples, 0.5);
}

export function format(value: number, digits = 0): string {
  return value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** The median, with the lowest and highest sample. */
export function withSpread(samples: readonly number[], digits = 0): string {
  const [middle, low, high] = [0.5, 0, 1].map((share) => format(quantile(samples, share), digits));
  return `${middle} (${low}–${high})`;
}

/** Each round's ratio. Comparing within a round keeps the machine's drift out of it. */
export function ratios(above: readonly number[], below: readonly number[]): number[] {
  return above.map((value, round) => value / (below[round] ?? Number.NaN));
}

export function percent(share: number, digits = 0): string {
  return `${format(100 * share, digits)}%`;
}
