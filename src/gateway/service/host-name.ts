// What a URL's host name stands for. With `orders` at 10.0.0.1 and 10.0.0.2, `http://orders:4000` is two hosts.
import { ADDRCONFIG, type LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../index.js';
import { within } from '../../support/within.js';
import { LookUpQueue, type Resolver } from './look-up-queue.js';
import { shortageBehind } from './shortage.js';

export type { Resolver };

/** The look-up that `net.connect` makes, so that /etc/hosts and search domains apply. */
export const systemResolver: Resolver = (name) => lookup(name, { all: true, hints: ADDRCONFIG });

const LOOK_UP_EVERY = 5_000;

/** For this long after a look-up was asked for, new connections wait for it though there is an older answer. */
const WAIT_FOR_FRESH = 250;

/** A name is taken to rotate once half of its addresses have gone this often, with no longer gap in between. */
const ROTATION = { turnovers: 3, gap: 30_000 };

/** What the latest look-up said. `gone` is an answer: the name has no address. `failing` is the lack of an answer. */
export type NameState = 'resolves' | 'failing' | 'gone';

export interface NameListener {
  /** `hostAddresses` has changed. */
  changed(): void;
  /** The name is one host, and has left the addresses that its connections lead to. */
  moved(): void;
  /** There is an `error` unless the name resolves. */
  entered(state: NameState, error: Error | undefined): void;
}

/**
 * Looks a name up every few seconds, and for each new connection. The last answer stands if a look-up fails.
 * A name that no longer exists loses its addresses, since another application may be given them.
 */
export class HostName {
  /** The addresses that are each a host. It is empty while the name is one host. */
  hostAddresses: readonly string[] = [];
  readonly #name: string;
  readonly #queue: LookUpQueue;
  readonly #clock: Clock;
  readonly #listener: NameListener;
  #answer: readonly LookupAddress[] = [];
  #lookUp: Promise<readonly LookupAddress[]> | undefined;
  #askedAt = 0;
  #timer: unknown;
  #turnovers = { count: 0, latest: -Infinity };
  #state: NameState = 'resolves';
  #isStopped = false;

  constructor(name: string, resolve: Resolver, clock: Clock, listener: NameListener) {
    this.#name = name;
    this.#queue = LookUpQueue.of(resolve);
    this.#clock = clock;
    this.#listener = listener;
  }

  start(): void {
    void this.#refresh();
    this.#timer = this.#clock.setTimeout(() => this.start(), LOOK_UP_EVERY);
  }

  stop(): void {
    if (!this.#isStopped && this.#lookUp !== undefined) this.#queue.withdraw(this.#name);
    this.#isStopped = true;
    this.#clock.clearTimeout(this.#timer);
  }

  /** The addresses for a new connection. They are looked up afresh, so that a service that has moved is found at once. */
  async addresses(): Promise<readonly LookupAddress[]> {
    const fresh = this.#refresh();
    const wait = this.#askedAt + WAIT_FOR_FRESH - this.#clock.now();
    if (this.#answer.length > 0 && wait > 0) {
      await within(this.#clock, wait, Promise.allSettled([fresh]), () => undefined);
    }
    if (this.#answer.length > 0) return this.#answer;
    this.#queue.hurry(this.#name);
    return fresh;
  }

  #refresh(): Promise<readonly LookupAddress[]> {
    if (this.#lookUp !== undefined) return this.#lookUp;
    this.#askedAt = this.#clock.now();
    this.#lookUp = this.#queue.lookUp(this.#name, this.#clock);
    this.#lookUp.then(
      (answer) => this.#settle('resolves', answer),
      (error) => this.#fail(error),
    );
    return this.#lookUp;
  }

  #fail(error: NodeJS.ErrnoException): void {
    // A process that is out of descriptors has learned nothing about the name, whatever the error says.
    if (shortageBehind(error)) this.#lookUp = undefined;
    // The system's resolver has this one code for an unknown name and for a name with no address.
    else if (error.code === 'ENOTFOUND') this.#settle('gone', [], error);
    else this.#settle('failing', undefined, error);
  }

  #settle(state: NameState, answer: readonly LookupAddress[] | undefined, error?: Error): void {
    const before = this.#answer;
    this.#lookUp = undefined;
    this.#answer = answer ?? before;
    if (this.#isStopped) return;
    if (state !== this.#state) this.#listener.entered(state, error);
    this.#state = state;
    if (answer !== undefined) this.#follow(before, answer);
  }

  #follow(before: readonly LookupAddress[], answer: readonly LookupAddress[]): void {
    const present = new Set(answer.map(({ address }) => address));
    const gone = before.filter(({ address }) => !present.has(address)).length;

    const isRotating = answer.length > 0 && this.#rotates(gone > 0 && gone >= before.length / 2);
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
