import { hashOf } from '../support/hash.js';

export const LONGEST_OPERATION = 200;

/** The origin of a URL, or else its query or fragment. */
const NOT_THE_PATH = /^[a-z]+:\/\/[^/?#]*|[?#].*/gis;

/** A segment that is the same for many requests: words, and perhaps a version, as in `line-items`, `v2` or `oauth2`. */
const WORDS = /^(?:[a-z_.:$-]{0,40}|[a-z]{1,12}\d(?:[a-z]{4,}\d?|\.\d)?)$/i;

/** Letters that are an id all the same: hexadecimal ones, or a mix of cases that no camelCase name has. */
const RANDOM_LETTERS = /^(?:[a-f-]{8,}|[A-F-]{8,})$|(?:[a-z][A-Z]+[a-z]?[A-Z].*){2}/;

/** What comes before the name of a collection, as in `/api/v2/invoices`. */
const PREFIX = /^(?:|api|rest|internal|public|v\d(?:\.\d|(?:alpha|beta)\d?)?)$/i;

/** Words that name a part of an API, and nobody in particular. Each may also have a plural's `s`. */
const API_WORDS = /* @__PURE__ */ new Set(
  /* @__PURE__ */ `account admin api auth batch billing bulk callback cancel cart catalog charge chat checkout comment completion config
  create customer data delete download embedding event export feed file graphql health hook image import index internal
  inventory invoice item job list login logout me member message metric model notification oauth oauth2 order payment
  ping post price product profile public query quote read refund report rest rpc search send session setting status
  subscription sync token update upload user verify webhook write`.split(/\s+/),
);

/**
 * Names the kind of a request by its method and its path, with the ids folded and without the query.
 * So `GET` and `https://shop.example.com/v2/orders/17?full` give `GET /v2/orders/*`.
 *
 * The name is logged and stored, and a word of a path may be a person's name. So only words that are known to be an
 * API's own are shown. A digest of the others keeps endpoints apart: `/users/alice` gives `GET /users/* #DIGEST`.
 */
export function operationOf(method: string, url: string): string {
  const segments = url
    .replace(NOT_THE_PATH, '')
    .slice(0, 10 * LONGEST_OPERATION)
    .split('/');
  const folded = segments.map((segment) => (WORDS.test(segment) && !RANDOM_LETTERS.test(segment) ? segment : '*'));
  const first = folded.findIndex((word) => !PREFIX.test(word));
  const shown = folded.map((word, index) => (isShown(word, index === first) ? word : '*'));
  const tag = shown.every((word, index) => word === folded[index]) ? '' : ` #${digestOf(folded.join('/'))}`;
  return `${method.toUpperCase()} ${shown.join('/') || '/'}`.slice(0, LONGEST_OPERATION - tag.length) + tag;
}

/** A plural at the start of a path names a collection. */
function isShown(word: string, isFirst: boolean): boolean {
  if (PREFIX.test(word) || (isFirst && /^[a-z_-]+s$/i.test(word))) return true;
  const lower = word.toLowerCase();
  return API_WORDS.has(lower) || API_WORDS.has(lower.replace(/s$/, ''));
}

/** A hash, folded to 16 bits. That tells a service's endpoints apart, while a great many names share each digest. */
function digestOf(text: string): string {
  const hash = hashOf(text);
  return ((hash ^ (hash >>> 16)) & 0xffff).toString(16).padStart(4, '0');
}
