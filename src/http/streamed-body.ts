/** Whether `value` is a stream, which can be read only once. */
export function isStream(value: unknown): boolean {
  return (
    typeof value === 'object' &&
    value !== null &&
    (Symbol.asyncIterator in value || 'getReader' in value || typeof (value as { pipe?: unknown }).pipe === 'function')
  );
}

/** Whether an argument is a stream, or has one as a field, as a `Request` and `{ file }` may. Never throws. */
export function holdsStream(argument: unknown): boolean {
  if (typeof argument !== 'object' || argument === null || ArrayBuffer.isView(argument)) return false;
  try {
    // An array is not copied, since it may be a batch of a million rows.
    const fields = Array.isArray(argument) ? argument : Object.values(argument);
    return isStream(argument) || isStream((argument as Request).body) || fields.some(isStream);
  } catch {
    // A getter threw, as on a strict proxy.
    return false;
  }
}

/** A copy of a `Request` whose body was given whole. There is none if the body was given as a stream. */
export function copyIfWhole(request: Request): Request | undefined {
  const copy = request.clone();
  try {
    // The standard refuses this mode for a body that was given as a stream. Nothing else tells the two apart.
    return new Request(copy, { method: 'POST', mode: 'no-cors' });
  } catch {
    copy.body?.cancel().catch(() => {});
    return undefined;
  }
}
