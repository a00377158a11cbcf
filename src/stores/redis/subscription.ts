import type { Redis, RedisOptions } from 'ioredis';
import { type Client, whileConnecting } from './client.js';

const TEND_EVERY = 500;

/** ioredis retries on timers that keep the process alive, so each connection is made once, and replaced by us. */
const ONE_CONNECTION = {
  lazyConnect: true,
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  failoverDetector: false,
  disconnectTimeout: 0,
  // It is silent for hours, and a firewall that forgets it tells nobody.
  keepAlive: 10_000,
} satisfies RedisOptions;

/** Listens to a channel, on a connection of its own that lasts only while the user's client is connected. */
export class Subscription {
  readonly #client: Client;
  readonly #channel: string;
  readonly #onMessage: (message: string) => void;
  readonly #timer = setInterval(() => this.#tend(), TEND_EVERY).unref();
  #connection: Redis | undefined;
  #hasEnded = false;

  constructor(client: Client, channel: string, onMessage: (message: string) => void) {
    this.#client = client;
    this.#channel = channel;
    this.#onMessage = onMessage;
    void whileConnecting(client).then(() => this.#tend());
  }

  end(): void {
    this.#hasEnded = true;
    clearInterval(this.#timer);
    this.#tend();
  }

  #tend(): void {
    if (this.#connection?.status === 'end') this.#connection = undefined;
    if (this.#client.status === 'ready' && !this.#hasEnded) {
      // A failure loses only hints. That includes an ACL with no channels, whose connection is kept and not tried again.
      if (!this.#connection) this.#connect().catch(() => {});
    } else {
      this.#connection?.removeAllListeners('message').disconnect();
      this.#connection = undefined;
    }
  }

  async #connect(): Promise<void> {
    const connection = anyNodeOf(this.#client)?.duplicate(ONE_CONNECTION);
    if (!connection) return;
    this.#connection = connection;
    connection.on('error', () => {});
    connection.on('connect', () => connection.stream.unref());
    connection.on('message', (_channel, message) => this.#onMessage(message));
    await connection.connect();
    await connection.subscribe(this.#channel);
  }
}

/** Every node of a Cluster hears every message. It is picked at random, so that a dead one is not picked for ever. */
function anyNodeOf(client: Client): Redis | undefined {
  const nodes = 'nodes' in client ? client.nodes() : [client];
  return nodes[Math.floor(Math.random() * nodes.length)];
}
