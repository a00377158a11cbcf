// The traffic, about 120 requests a second, and what its senders were told.
import { Agent, request } from 'undici';
import { type Random, uniform } from '../recovery/random.js';
import { bodyOf, isBad, STREAM_EVENTS, writeId } from './protocol.js';
import { atRate, pause } from './rate.js';

export interface Write {
  readonly id: string;
  readonly key: string | undefined;
  readonly sentAt: number;
  sends: number;
  /** The answer that settled it, if one came: the service's 200 or 400, or the gateway's 202. */
  status?: number;
}

interface Reply {
  readonly status: number;
  readonly isStale: boolean;
  readonly body: string;
}

const PER_SECOND = { reads: 50, streams: 1, events: 35, writesOfOneKey: 1.5 };
const KEYS = 24;
const ITEMS = 50;
const BAD_SHARE = 0.01;
const LEAVING_SHARE = 0.05;
const PATIENCE = 6_000;
const OUTAGE_STATUSES = [502, 503, 504];

export class Clients {
  /** In the order in which they were first sent. */
  readonly writes: Write[] = [];
  readonly wrongAnswers: string[] = [];
  readonly counts = { requests: 0, stale: 0, streams: 0, left: 0, unserved: 0 };
  readonly #gateways: readonly string[];
  readonly #random: Random;
  readonly #dispatcher = new Agent({ keepAliveMaxTimeout: 2_000 });

  constructor(gateways: readonly string[], random: Random) {
    this.#gateways = gateways;
    this.#random = random;
  }

  async read(stop: AbortSignal): Promise<void> {
    await Promise.all([
      atRate(this.#random, PER_SECOND.reads, stop, () => this.#readItem()),
      atRate(this.#random, PER_SECOND.streams, stop, () => this.#readStream()),
    ]);
  }

  async write(stop: AbortSignal): Promise<void> {
    await Promise.all([
      atRate(this.#random, PER_SECOND.events, stop, () => this.#send(this.#newWrite(undefined))),
      ...Array.from({ length: KEYS }, (_, key) => this.#writeInOrder(String(key), stop)),
    ]);
  }

  /** A key has one writer, which repeats each write, at either gateway, until it is settled. */
  async #writeInOrder(key: string, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const write = this.#newWrite(key);
      while (write.status === undefined && !stop.aborted) {
        await this.#send(write);
        await pause(this.#random, PER_SECOND.writesOfOneKey);
      }
    }
  }

  #newWrite(key: string | undefined): Write {
    const write = { id: writeId(this.writes.length, this.#random() < BAD_SHARE), key, sentAt: Date.now(), sends: 0 };
    this.writes.push(write);
    return write;
  }

  async #send(write: Write): Promise<void> {
    const { id, key } = write;
    write.sends++;
    const reply = await (key === undefined ? this.#ask('POST', '/events', id) : this.#ask('PUT', `/orders/${key}`, id));
    if (!reply) return;
    const isDead = reply.status === 422 && reply.body.includes('ENTRY_DEAD');
    const expected = isBad(id) ? [202, 400] : [202, 200];
    if (expected.includes(reply.status) || (isDead && isBad(id))) write.status = reply.status;
    else this.#wrong(id, reply);
  }

  async #readItem(): Promise<void> {
    const path = `/catalog/${Math.floor(this.#random() * ITEMS)}`;
    const reply = await this.#ask('GET', path);
    if (reply && (reply.status !== 200 || reply.body !== path)) this.#wrong(path, reply);
    if (reply?.isStale) this.counts.stale++;
  }

  /** A stream may be cut, but one that ends as if it were whole must be. */
  async #readStream(): Promise<void> {
    const reply = await this.#ask('GET', '/stream');
    if (reply?.body === STREAM_EVENTS.join('')) this.counts.streams++;
    else if (reply) this.#wrong('/stream', reply);
  }

  #wrong(subject: string, { status, body }: Reply): void {
    this.wrongAnswers.push(`${subject} got ${status} ${JSON.stringify(body)}`);
  }

  /** Gives nothing if the client left, the connection broke, or the gateway told of an outage. */
  async #ask(method: 'GET' | 'POST' | 'PUT', path: string, id?: string): Promise<Reply | undefined> {
    const gateway = this.#gateways[Math.floor(this.#random() * this.#gateways.length)];
    const isLeaving = this.#random() < LEAVING_SHARE;
    const signal = AbortSignal.timeout(isLeaving ? Math.round(uniform(this.#random, 1, 20)) : PATIENCE);
    const content = id === undefined ? {} : { headers: { 'idempotency-key': id }, body: bodyOf(id) };
    this.counts.requests++;
    try {
      const answer = await request(gateway + path, { method, signal, dispatcher: this.#dispatcher, ...content });
      const body = await answer.body.text();
      const isStale = answer.headers['recloser-source'] === 'stale';
      if (!OUTAGE_STATUSES.includes(answer.statusCode)) return { status: answer.statusCode, isStale, body };
    } catch {
      if (isLeaving && signal.aborted) {
        this.counts.left++;
        return undefined;
      }
    }
    this.counts.unserved++;
    return undefined;
  }
}
