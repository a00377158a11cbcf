// The global `fetch` is looked up at each call, so that a mock or a tracer that is installed later gets the requests.
// But after `globalThis.fetch = protectFetch(group)`, the global leads back to the protected function, perhaps through
// other wrappers. That shows when a request comes back. From then on, and until the global changes, requests go to
// the `fetch` that was global when the protected function was made.
import { enterScope, leaveScope, ownerAmong } from '../../support/scope.js';

/** A wrapper may change each URL that it passes on. So a request that is nested this deep counts as having come back. */
const DEEPEST_NESTING = 4;

/** A request that has been given to the global `fetch`. */
interface Sent {
  readonly url: string;
  readonly depth: number;
}

/** The requests that have come back, and are passing through the wrappers beneath the one that they came back to. */
const returned = new Set<object>();

/** The global `fetch`, as one protected function uses it. */
export class GlobalFetch {
  readonly #original = globalThis.fetch;
  /** The global that is known to lead back to the protected function. */
  #leadsBack: typeof fetch | undefined;
  readonly #sent = new Set<Sent>();
  readonly #fallbacks = new Set<object>();

  /** Sends a request that the circuit has admitted. */
  readonly send: typeof fetch = (input, init) => {
    const { fetch } = globalThis;
    const original = this.#original;
    if (ownerAmong(returned)) this.#leadsBack = fetch;
    if (fetch === original || fetch === this.#leadsBack) return original(input, init);
    const url = typeof input === 'object' && 'url' in input ? input.url : String(input);
    const depth = (ownerAmong(this.#sent)?.depth ?? 0) + 1;
    return asOneOf(this.#sent, { url, depth }, () => fetch(input, init));
  };

  /** Whether the running code was called from the fallback. A request that it makes must not get that fallback again. */
  get isInFallback(): boolean {
    return ownerAmong(this.#fallbacks) !== undefined;
  }

  runFallback<T>(fallback: () => T | PromiseLike<T>): T | PromiseLike<T> {
    return globalThis.fetch === this.#original ? fallback() : asOneOf(this.#fallbacks, {}, fallback);
  }

  /** Sends a request of `wrapper` past the circuit, if it has come back, or if the fallback has given it to the global `fetch`. */
  bypass(wrapper: typeof fetch, url: string, ...request: Parameters<typeof fetch>): Promise<Response> | undefined {
    const sent = ownerAmong(this.#sent);
    const hasComeBack = sent && (sent.url === url || sent.depth >= DEEPEST_NESTING);
    if (!hasComeBack && !(this.isInFallback && [wrapper, this.#leadsBack].includes(globalThis.fetch))) return undefined;
    const original = this.#original;
    this.#leadsBack = globalThis.fetch;
    return asOneOf(returned, {}, () => original(...request));
  }
}

/** Runs `work` in the scope of `owner`, which is among `owners` until the work has ended. */
async function asOneOf<Owner extends object, T>(
  owners: Set<Owner>,
  owner: Owner,
  work: () => T | PromiseLike<T>,
): Promise<T> {
  owners.add(owner);
  try {
    return await enterScope(owner, work);
  } finally {
    owners.delete(owner);
    leaveScope();
  }
}
