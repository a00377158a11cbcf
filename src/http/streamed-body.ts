/** Whether `value` is a stream, which can be read only once. */
export function isStream(value: unknown): boolean {
  return (
    typeof value === 'object' &&
    value !== null &&
    (Symbol.asyncIterator in value || 'getReader' in value || typeof (value as { pipe?: unknown }).pipe === 'function')
  );
}

/** Whether an argument is a stream, or has one as a field, as a `Request` and `{ file }` may. */
export function holdsStream(argument: unknown): boolean {
  if (typeof argument !== 'object' || argument === null || ArrayBuffer.isView(argument)) return false;
  return [argument, (argument as Request).body, ...Object.values(argument)].some(isStream);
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
