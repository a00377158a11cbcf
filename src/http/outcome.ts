/** How a call ended: with a value or with an error. */
export type Outcome<T = unknown> =
  { readonly value: T; readonly error?: undefined } | { readonly error: unknown; readonly value?: undefined };

export function unwrap(outcome: Outcome): unknown {
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}
