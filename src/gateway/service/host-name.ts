// What a URL's host name stands for. With `orders` at 10.0.0.1 and 10.0.0.2, `http://orders:4000` is two hosts.
import { ADDRCONFIG, type LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../index.js';

/** Gives a name's addresses, the preferred ones first. */
export type Resolver = (name: string) => Promise<readonly LookupAddress[]>;

/** The look-up that `net.connect` makes, so that /etc/hosts and search domains apply. */
export const systemResolver: Resolver = (name) => lookup(name, { all: true, hints: ADDRCONFIG });

const LOOK_UP_EVERY = 5_000;

/** How long a new connection waits for a fresh answer, if there is an older one to go by. */
const WAIT_FOR_FRESH = 250;

/** A name is taken to rotate once half of its addresses have gone this often, with no longer gap in between. */
const ROTATION = { turnovers: 3, gap: 30_000 };

export interface NameListener {
  /** `hostAddresses` has changed. */
  changed(): void;
  /** The name is one host, and has left the addresses that its connections lead to. */
  moved(): void;
  /** Look-ups have begun to fail, or work again. */
  failing(error: Error | undefined): void;
}

/** Looks a name up every few seconds, and for each new connection. The last good answer stands if a look-up fails. */
export class HostName {
  /** The addresses that are each a host. It is empty while the name is one host. */
  hostAddresses: readonly string[] = [];
  readonly #name: string;
  readonly #resolve: Resolver;
  readonly #clock: Clock;
  readonly #listener: NameListener;
  #answer: readonly LookupAddress[] | undefined;
  #lookUp: Promise<readonly LookupAddress[]> | undefined;
  #timer: unknown;
  #turnovers = { count: 0, latest: -Infinity };
  #isFailing = false;
  #isStopped = false;

  constructor(name: string, resolve: Resolver, clock: Clock, listener: NameListener) {
    this.#name = name;
    this.#resolve = resolve;
    this.#clock = clock;
    this.#listener = listener;
  }

  start(): void {
    // The listener hears of a failure.
    this.#refresh().catch(() => {});
    this.#timer = this.#clock.setTimeout(() => this.start(), LOOK_UP_EVERY);
  }

  stop(): void {
    this.#isStopped = true;
    this.#clock.clearTimeout(this.#timer);
  }

  /** The addresses for a new connection. They are looked up afresh, so that a service that has moved is found at once. */
  addresses(): Promise<readonly LookupAddress[]> {
    const last = this.#answer;
    const fresh = this.#refresh();
    if (last === undefined) return fresh;
    return new Promise((resolve) => {
      const timer = this.#clock.setTimeout(() => resolve(last), WAIT_FOR_FRESH);
      fresh.then(resolve, () => resolve(last)).finally(() => this.#clock.clearTimeout(timer));
    });
  }

  /** One look-up runs at a time, since a resolver that hangs holds a thread of Node's small pool. */
  #refresh(): Promise<readonly LookupAddress[]> {
    this.#lookUp ??= this.#resolve(this.#name).then(
      (answer) => {
        this.#settle(undefined);
        if (!this.#isStopped) this.#take(answer);
        return answer;
      },
      (error) => {
        this.#settle(error);
        throw error;
      },
    );
    return this.#lookUp;
  }

  #settle(error: Error | undefined): void {
    this.#lookUp = undefined;
    if (this.#isStopped || this.#isFailing === (error !== undefined)) return;
    this.#isFailing = error !== undefined;
    this.#listener.failing(error);
  }

  #take(answer: readonly LookupAddress[]): void {
    const present = new Set(answer.map(({ address }) => address));
    const before = this.#answer ?? [];
    const gone = before.filter(({ address }) => !present.has(address)).length;
    this.#answer = answer;

    const isRotating = this.#rotates(gone > 0 && gone >= before.length / 2);
    const addresses = isRotating ? [] : hostsAmong(answer);
    if (!isDeepStrictEqual(addresses, this.hostAddresses)) {
      this.hostAddresses = addresses;
      this.#listener.changed();
    } else if (addresses.length === 0 && gone > 0 && !isRotating) {
      this.#listener.moved();
    }
  }

  /**
   * Some names, such as those of object stores, give a few of their many addresses, and others each time. Following
   * them would throw away connections and verdicts every few seconds, so such a name is one host.
   */
  #rotates(isTurnover: boolean): boolean {
    const now = this.#clock.now();
    const count = now - this.#turnovers.latest > ROTATION.gap ? 0 : this.#turnovers.count;
    if (isTurnover) this.#turnovers = { count: count + 1, latest: now };
    return count + Number(isTurnover) >= ROTATION.turnovers;
  }
}

/**
 * A machine with an IPv4 and an IPv6 address is one host, so only the family with more addresses counts. That leaves
 * `localhost`, at `::1` and `127.0.0.1`, with one address, and a name with one address needs no hosts of its own.
 */
function hostsAmong(answer: readonly LookupAddress[]): string[] {
  const ofFamily = (wanted: number) =>
    new Set(answer.flatMap(({ address, family }) => (family === wanted ? address : [])));
  const [v4, v6] = [ofFamily(4), ofFamily(6)];
  const addresses = [...(v6.size > v4.size ? v6 : v4)].sort();
  return addresses.length > 1 ? addresses : [];
}
