/** What clients, Node and OpenSSL put on an error. Any field may be missing, or hold anything. */
export interface ErrorFacts {
  readonly name?: unknown;
  readonly code?: unknown;
  readonly message?: unknown;
  readonly [field: string]: unknown;
}

/** Ends the search through errors that are each other's cause. */
export const DEEPEST_CAUSE = 8;

/**
 * Whether `test` holds for an error, or for one that it wraps. An `AggregateError` passes only if all its errors do.
 * Nothing passes at or beneath an error for which `stop` holds. Never throws.
 */
export function isCausedBy(
  error: unknown,
  test: (error: ErrorFacts) => boolean,
  stop?: (error: ErrorFacts) => boolean,
): boolean {
  const search = (link: unknown, depth: number): boolean => {
    if (typeof link !== 'object' || link === null || depth > DEEPEST_CAUSE) return false;
    const facts = link as ErrorFacts;
    if (stop?.(facts)) return false;
    const passes = (inner: unknown) => search(inner, depth + 1);
    // A wrapper copies the code of the first of several errors, so all of those errors are tested in its place.
    const cause = causeOf(facts);
    const errors = facts.errors ?? cause?.errors;
    if (Array.isArray(errors) && errors.length > 0) return errors.every(passes);
    return test(facts) || passes(cause);
  };
  try {
    return search(error, 0);
  } catch {
    // A getter threw, as on a strict proxy.
    return false;
  }
}

/** The error that this one wraps, or that a returned `{ data, error }` holds. */
export function causeOf(facts: ErrorFacts): ErrorFacts | undefined {
  // Supabase's database client keeps the cause of a network error only as text.
  const details = facts.status === 0 && (facts.error as ErrorFacts | undefined)?.details;
  if (typeof details === 'string') {
    const [, message, code] = /^Caused by: \w+: (.*?)\s?(?: \(([\w/]+)\))?$/m.exec(details.replace('\n (', ' (')) ?? [];
    return { message, code };
  }
  // Stripe has `detail`. Supabase's other clients have `originalError` and `context`.
  // Sequelize has `original`, TypeORM `driverError`, and Objection `nativeError`.
  const { detail, error, originalError, context, original, driverError, nativeError } = facts;
  const wrapped = [detail, error, originalError, context, original, driverError, nativeError];
  return (facts.cause ?? wrapped.find(isError)) as ErrorFacts | undefined;
}

/** Goes by the built-in tag, since each realm has an `Error` class of its own. A timeout or an abort is a `DOMException`. */
export function isError(value: unknown): value is ErrorFacts {
  const tag = Object.prototype.toString.call(value);
  return tag === '[object Error]' || tag === '[object DOMException]';
}

/** Whether a field is text that matches. */
export function matches(field: unknown, pattern: RegExp): boolean {
  return typeof field === 'string' && pattern.test(field);
}
