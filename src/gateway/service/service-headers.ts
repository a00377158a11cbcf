import { FollowedValue, type HeaderSource } from '../followed-value.js';
import { type RawHeaders, withHeader } from '../headers.js';

/** The headers that a service gets on every request, in place of any that the client sent under those names. */
export class ServiceHeaders {
  readonly #values = new Map<string, FollowedValue<string>>();

  constructor(sources: Readonly<Record<string, HeaderSource>>, warn: (message: string) => void) {
    for (const [name, source] of Object.entries(sources)) {
      const key = name.toLowerCase();
      this.#values.set(key, new FollowedValue(source, String, (problem) => warn(`The header ${key} ${problem}`)));
    }
  }

  addTo(headers: RawHeaders): RawHeaders {
    let result = headers;
    for (const [key, value] of this.#values) result = withHeader(result, key, value.current());
    return result;
  }
}
