export const LONGEST_OPERATION = 200;

/** The origin of a URL, or else its query or fragment. */
const NOT_THE_PATH = /^[a-z]+:\/\/[^/?#]*|[?#].*/gis;

/** A segment that is the same for many requests: words, and perhaps a version, as in `line-items`, `v2` or `oauth2`. */
const WORDS = /^(?:[a-z_.:$-]{0,40}|[a-z]{1,12}\d(?:[a-z]{4,}\d?|\.\d)?)$/i;

/** Letters that are an id all the same: hexadecimal ones, or a mix of cases that no camelCase name has. */
const RANDOM_LETTERS = /^(?:[a-f-]{8,}|[A-F-]{8,})$|(?:[a-z][A-Z]+[a-z]?[A-Z].*){2}/;

/**
 * Names the kind of a request by its method and its path, with the ids folded and without the query.
 * So `GET` and `https://shop.example.com/v2/orders/17?full` give `GET /v2/orders/*`.
 */
export function operationOf(method: string, url: string): string {
  const segments = url
    .replace(NOT_THE_PATH, '')
    .slice(0, 10 * LONGEST_OPERATION)
    .split('/');
  const path = segments.map((segment) => (WORDS.test(segment) && !RANDOM_LETTERS.test(segment) ? segment : '*'));
  return `${method.toUpperCase()} ${path.join('/') || '/'}`.slice(0, LONGEST_OPERATION);
}
