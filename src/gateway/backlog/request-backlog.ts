import type { Readable } from 'node:stream';
import type { Logger } from 'pino';
import { Backlog } from '../../backlog/backlog.js';
import { afterIo } from '../../backlog/event-loop.js';
import { readBacklogSettings } from '../../backlog/options.js';
import { isSafe } from '../../http/methods.js';
import {
  BacklogError,
  type BacklogOptions,
  CallFailedError,
  type Circuit,
  type DeliveryContext,
  type DisposeOptions,
  type Outcome,
} from '../../index.js';
import { UnderWay } from '../../support/under-way.js';
import { type FixedAnswer, senderOf } from '../client/fixed-answer.js';
import { queuedReply, type Reply } from '../client/reply.js';
import type { Upload } from '../client/upload.js';
import { RequestError } from '../errors.js';
import { headerValue, type RawHeaders } from '../headers.js';
import type { Answer } from '../service/answer.js';
import { checkSendable, type ServiceRequest } from '../service/request.js';
import type { Service } from '../service/service.js';
import { Renewal } from '../verify/renewal.js';
import type { Verification } from '../verify/verifier.js';
import { destinationOf } from '../webdav.js';
import type { Bodies } from './bodies.js';
import { classifyDelivery, deliver, deliveryOperation, readReason } from './delivery.js';
import { bodyDigest, entryId, isSameRequest, type Ordering, orderKey, senderEntryId } from './identity.js';
import { keptIn, keptOfRequest, Outcomes } from './outcomes.js';
import { Reporter } from './reporter.js';
import {
  decodeRequest,
  isReadableRequest,
  type RequestHead,
  RequestPayload,
  requestIn,
  type StoredRequest,
} from './stored-request.js';

/** The library's options for a backlog, less those that the gateway supplies. Its name defaults to the circuit's. */
export interface RequestBacklogOptions
  extends Ordering,
    Pick<
      BacklogOptions<Buffer, Answer>,
      | 'store'
      | 'deliveredStatuses'
      | 'maxEntries'
      | 'maxBytes'
      | 'deadAfter'
      | 'expireAfter'
      | 'maxGap'
      | 'keepDead'
      | 'keepResults'
      | 'resend'
    > {
  readonly name?: string | undefined;
  /** That of its routes, which replaces the service's. */
  readonly timeout?: number | false | undefined;
  /** A body of more bytes is refused. If it is missing, a body that is too large to store is passed on. */
  readonly maxBody?: number | undefined;
  /** With `first`, no write is tried live. With `prefer-async`, only those with `Prefer: respond-async` are stored. */
  readonly when?: 'always' | 'first' | 'prefer-async' | undefined;
  /** Has the sender's own id, by which a repeat is known even after the delivery. It needs `when: 'first'`. */
  readonly idHeader?: string | undefined;
  /** What a stored write gets in place of the 202. */
  readonly answer?: FixedAnswer | undefined;
}

/** The request is on disk, as the entry with this id. */
export interface Queued {
  readonly id: string;
  /** How its live attempt failed, if it had one. */
  readonly error?: unknown;
}

/** A client's request, up to its body. */
type LiveHead = Omit<ServiceRequest, 'body'>;

const STORED_METHODS = new Set(['POST', 'PUT', 'PATCH', 'DELETE']);

/** Whether a backlog takes requests with this method. */
export function isStored(method: string): boolean {
  return STORED_METHODS.has(method);
}

/** The methods beyond HTTP's own that the IANA registry lists as safe. */
const OTHER_READS = new Set(['PROPFIND', 'QUERY', 'REPORT', 'SEARCH']);

/** Whether a request with this method may change something, and so must not pass a stored write. */
export function isWrite(method: string): boolean {
  return !isSafe(method) && !OTHER_READS.has(method);
}

/** RFC 7240 §2: preferences are a list, their names ignore case, and a quoted value may hold anything. */
function prefersAsync(headers: RawHeaders): boolean {
  const unquoted = headerValue(headers, 'prefer')?.replace(/"(?:[^"\\]|\\.)*"?/g, '') ?? '';
  return unquoted.split(',').some((preference) => /^\s*respond-async\s*(?:[;=]|$)/i.test(preference));
}

/** A backlog of clients' requests to one service. */
export class RequestBacklog {
  /** The library's backlog. `decodeRequest` reads its payloads. */
  readonly entries: Backlog<Buffer, Answer>;
  readonly circuit: Circuit;
  readonly reporter: Reporter;
  readonly outcomes: Outcomes;
  readonly renewal: Renewal;
  readonly maxBody: number | undefined;
  readonly #deliverFor: (live?: LiveHead) => (request: unknown, context: DeliveryContext) => Promise<Answer>;
  readonly #ordering: Ordering;
  readonly #idHeader: string | undefined;
  readonly #sendAnswer: Reply['sendTo'] | undefined;
  readonly #when: RequestBacklogOptions['when'];
  readonly #bodies: Bodies;
  readonly #calls = new UnderWay();
  /** For each id under way, the end of the last of the requests that bear it. */
  readonly #lastOfId = new Map<string, Promise<void>>();

  constructor(service: Service, options: RequestBacklogOptions, bodies: Bodies, log: Logger) {
    const { circuit } = service;
    const { name = circuit.name, order, keyHeader, idHeader, answer, maxBody, when, timeout, ...rest } = options;
    const { resend: mayRepeat = true } = options;
    this.renewal = new Renewal(log.child({ backlog: name }));
    this.#deliverFor = (live) => (stored, context) => {
      const request = this.renewal.of(stored as StoredRequest, context.id);
      return deliver(service, request, context, { mayRepeat, client: live?.client, prefix: live?.prefix });
    };
    const replay = this.#deliverFor();
    const settings = readBacklogSettings({
      ...rest,
      name,
      circuit,
      deliver: (request: unknown, context: DeliveryContext) => {
        const attempt = replay(request, context);
        if (context.attempt === 1) this.reporter.firstAttempt(context.id, attempt, options.deliveredStatuses);
        return attempt;
      },
      classify: classifyDelivery,
      deadHoldsKey: keyHeader !== undefined,
    });
    const discard = ({ value }: Outcome): void => (value as Answer | undefined)?.drain();
    this.entries = new Backlog({
      ...settings,
      timeout,
      payloadKind: 'request-1',
      // Nothing here changes a request once it is read, so the library's copies are not needed.
      encode: (request) => request as RequestPayload,
      decode: requestIn,
      // Each request comes in a callback of its own. Those of one turn of the event loop go to the store together.
      gather: afterIo,
      room: bodies.replayRoom,
      canRead: isReadableRequest,
      operationOf: deliveryOperation,
      readAnswer: readReason,
      keptOf: keptOfRequest,
      discard,
    });
    this.reporter = new Reporter(this.entries, circuit, log, when === 'first');
    this.outcomes = new Outcomes(this.entries);
    this.#when = when;
    this.#ordering = { order, keyHeader };
    this.#idHeader = idHeader;
    this.#sendAnswer = answer && senderOf(answer, 'backlog');
    this.circuit = circuit;
    this.maxBody = maxBody;
    this.#bodies = bodies;
  }

  /** Whether the sender of a write with these headers may be given a 202. */
  mayStore(headers: RawHeaders): boolean {
    return this.#when !== 'prefer-async' || prefersAsync(headers);
  }

  /** Refuses a write that may not be stored, if it would pass a stored one of its key, whose replay would then undo it. */
  async checkTurn(head: RequestHead): Promise<void> {
    const paths = [head.path, destinationOf(head) ?? head.path];
    // A dead entry holds a header's key, but not a path.
    const state = this.#ordering.keyHeader === undefined ? 'pending' : undefined;
    for (const key of new Set(paths.map((path) => orderKey({ ...head, path }, this.#ordering)))) {
      if (key === undefined) continue;
      const { entries } = await this.entries.list({ key, state, limit: 1 });
      if (entries.length > 0) throw new RequestError('EARLIER_WRITE_STORED');
    }
  }

  /**
   * Resolves with the service's answer if it has one for the client, and otherwise once the request is stored.
   * A body that is too large to store goes to `passOn` instead, unless it has to be verified or stored first.
   */
  async call<T>(
    head: LiveHead,
    upload: Upload | undefined,
    passOn: (body: Readable) => Promise<T>,
    verification?: Verification,
  ): Promise<Answer | Queued | T> {
    // An open circuit would store it untried, and the client would never hear that it cannot be sent.
    checkSendable(head);
    const { method, path, headers } = head;
    // The marks are encoded before the body is read. The request goes no further than `whole` if they prove untrue.
    const signed = { method, path, headers, verified: verification?.scheme };
    const senderId = senderEntryId(signed, this.#idHeader);
    const marked: RequestHead = senderId === undefined ? signed : { ...signed, hasSenderId: true };
    const whole = (request: RequestPayload): Promise<Answer | Queued> => {
      verification?.check(request.body);
      const id = senderId ?? entryId(request);
      return id === undefined ? this.#send(head, request, id) : this.#sendInTurn(head, request, id);
    };
    const tooLarge = verification || this.#when === 'first' ? undefined : passOn;
    try {
      return await this.#calls.track(
        this.#bodies.hold<Answer | Queued | T>(marked, upload, { whole, tooLarge }, this.maxBody),
      );
    } catch (error) {
      this.reporter.refused(error);
      throw error;
    }
  }

  /** Tells a client that its write is stored. `root` is its path to the gateway. */
  replyTo({ id, error }: Queued, root: string): Reply {
    return { source: 'backlog', id, error, sendTo: this.#sendAnswer ?? queuedReply(id, root).sendTo };
  }

  /** Resolves when no call is under way, not even one whose client has left. */
  idle(): Promise<void> {
    return this.#calls.idle();
  }

  /** Stops the replay. A request that is still being tried when the grace ends is stored. */
  dispose(options?: DisposeOptions): Promise<void> {
    this.reporter.stop();
    this.renewal.flush();
    return this.entries.dispose(options);
  }

  /**
   * A client's retry waits for the attempt that it gave up on. Otherwise a POST would be at the service twice at
   * once, and an ordered write would get a 202 where the client could have heard the service reject it.
   */
  #sendInTurn(head: LiveHead, request: RequestPayload, id: string): Promise<Answer | Queued> {
    const send = (): Promise<Answer | Queued> => this.#send(head, request, id);
    const forget = (): void => {
      if (this.#lastOfId.get(id) === ended) this.#lastOfId.delete(id);
    };
    const sending = this.#lastOfId.get(id)?.then(send) ?? send();
    const ended = sending.then(forget, forget);
    this.#lastOfId.set(id, ended);
    return sending;
  }

  async #send(head: LiveHead, request: RequestPayload, id: string | undefined): Promise<Answer | Queued> {
    try {
      const key = orderKey(head, this.#ordering);
      if (this.#when === 'first') return await this.entries.accept(request, { id, key, once: request.hasSenderId });
      const deliverLive = this.#deliverFor(head);
      let attempt: Promise<Answer> | undefined;
      const sent = await this.entries.relay(request, { id, key }, (payload, context) => {
        attempt = deliverLive(payload, context);
        return attempt;
      });
      if (sent.status === 'queued') {
        if (!attempt) return sent;
        this.reporter.firstAttempt(sent.id, attempt);
        return { id: sent.id, error: await this.#failureOf(attempt) };
      }
      const { outcome } = sent.report;
      if ('error' in outcome) throw outcome.error;
      return outcome.value as Answer;
    } catch (error) {
      if (error instanceof BacklogError && error.code === 'ENTRY_CONFLICT')
        return this.#sendAgain(head, request, id as string);
      throw error;
    }
  }

  /** An attempt that was given up on may not have ended yet, and the client does not wait for that. */
  #failureOf(attempt: Promise<Answer>): Promise<unknown> {
    return Promise.race([attempt, undefined]).then(
      (answer) => answer && new CallFailedError(this.circuit.name, answer),
      (error) => error,
    );
  }

  /**
   * The backlog calls it a conflict if a stored id comes again with any byte changed. But a client's retry may differ in
   * a header, such as a trace id or a signature, and still be the same request.
   */
  async #sendAgain(head: LiveHead, request: RequestPayload, id: string): Promise<Answer | Queued> {
    const stored = await this.entries.get(id);
    if (stored === undefined) {
      // The entry has been delivered. A request with an idempotency key goes to the service, which knows that key by now.
      return request.hasSenderId && (await this.#wasDelivered(request, id)) ? { id } : this.#send(head, request, id);
    }
    const first = decodeRequest(stored.payload);
    if (!isSameRequest(first, request))
      throw new RequestError(request.hasSenderId ? 'ID_REUSED' : 'IDEMPOTENCY_KEY_REUSED');
    if (stored.key !== orderKey(head, this.#ordering)) return { id };
    // Sent again as it is stored, so that the backlog knows it for a repeat, and keeps the entry whatever comes of it.
    return this.#send(head, new RequestPayload(first, first.body, stored.payload), id);
  }

  /** Whether a result is kept for the sender's id. It throws if that is the result of another body. */
  async #wasDelivered({ body }: StoredRequest, id: string): Promise<boolean> {
    const result = await this.entries.result(id);
    if (result?.state !== 'delivered') return false;
    const { content } = keptIn(result);
    if (content !== undefined && content !== bodyDigest(id, body)) throw new RequestError('ID_REUSED');
    return true;
  }
}
