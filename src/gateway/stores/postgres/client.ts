// A pg client makes one attempt, at one server, with TLS or without. psql goes on until it has a connection that suits.
// Two documented URLs need that: one with several hosts, and one with no `sslmode`, which uses TLS if the server has it.
import { EventEmitter } from 'node:events';
import { userInfo } from 'node:os';
import type { TLSSocket } from 'node:tls';
import { Client, type ClientConfig, type Connection, DatabaseError, Pool, type PoolConfig } from 'pg';
import { codeOf } from '../../errors.js';
import { isStoreOutage, UNREACHABLE } from '../outage.js';
import { describeError } from '../redact.js';
import type { PostgresSettings, Server, SslMode } from './settings.js';
import { tlsOptions } from './tls.js';

const KEEP_ALIVE_SECONDS = 10;

/** For each mode, whether the first attempt at a server uses TLS, and the second if there is one. */
const USES_TLS: Partial<Record<SslMode, boolean[]>> = { disable: [false], allow: [false, true], prefer: [true, false] };

/** The code with which pg_hba.conf turns a connection away. It may have a rule for the other kind. */
const NOT_AUTHORIZED = '28000';
const NO_TLS = 'The server does not support SSL connections';

interface SearchOptions extends PoolConfig {
  readonly settings: PostgresSettings;
  /** All the clients of a pool share this. A search starts at the server where the last one ended. */
  readonly lastGood: { index: number };
}

/** A pool whose connections follow `settings`. So do those that a store makes beside it, such as the one for LISTEN. */
export function poolFor(settings: PostgresSettings): Pool {
  const options: SearchOptions = {
    Client: SearchingClient as unknown as typeof Client,
    settings,
    lastGood: { index: 0 },
    allowExitOnIdle: true,
  };
  return new Pool(options);
}

/** Has what a pool and a store use of pg's `Client`, and passes it on to the first real one that connects. */
class SearchingClient extends EventEmitter {
  /** pg's pool keeps a released client only while this is true. */
  _queryable = true;
  readonly #settings: PostgresSettings;
  readonly #lastGood: SearchOptions['lastGood'];
  #client: (Client & { ref?(): void; unref?(): void }) | undefined;
  #keepsAlive = true;

  constructor({ settings, lastGood }: SearchOptions) {
    super();
    this.#settings = settings;
    this.#lastGood = lastGood;
  }

  get connection(): Connection | undefined {
    return this.#client?.connection;
  }

  connect(callback?: (error?: unknown) => void): Promise<void> {
    return callback ? this.#search().then(() => callback(), callback) : this.#search();
  }

  query(...args: Parameters<Client['query']>): unknown {
    return this.#client?.query(...args);
  }

  async end(callback?: () => void): Promise<void> {
    this._queryable = false;
    await this.#client?.end();
    callback?.();
  }

  ref(): void {
    this.#keepsAlive = true;
    this.#client?.ref?.();
  }

  unref(): void {
    this.#keepsAlive = false;
    this.#client?.unref?.();
  }

  async #search(): Promise<void> {
    const { servers } = this.#settings;
    const first = this.#lastGood.index;
    const problems: string[] = [];
    const failures: unknown[] = [];
    for (let step = 0; step < servers.length && this._queryable; step++) {
      const index = (first + step) % servers.length;
      const server = servers[index] as Server;
      const errors = await this.#tryServer(server).catch((error) => [error]);
      if (errors.length === 0) {
        this.#lastGood.index = index;
        return;
      }
      const problem = [...new Set(errors.map(describeError))].join(', and then ');
      problems.push(servers.length === 1 ? problem : `${server.host} port ${server.port}: ${problem}`);
      failures.push(...errors);
    }
    // A server that refuses the gateway says more than one that is down.
    const code = codeOf(failures.find((error) => !isStoreOutage(error)) ?? failures.at(-1));
    throw Object.assign(new Error(problems.join('; ')), { code });
  }

  /** Resolves with the errors of its attempts, or with none once it is connected. */
  async #tryServer(server: Server): Promise<unknown[]> {
    const { sslMode, connectTimeout } = this.#settings;
    // As in psql, a socket never has TLS.
    const isSocket = (server.address ?? server.host).startsWith('/');
    const attempts = isSocket ? [false] : (USES_TLS[sslMode] ?? [true]);
    const deadline = performance.now() + connectTimeout;
    const errors: unknown[] = [];
    for (const usesTls of attempts) {
      const client = new Client(clientConfig(this.#settings, server, usesTls));
      let mayTryAgain = false;
      client.connection.once('connect', () => (mayTryAgain = true));
      const timer = setTimeout(() => {
        mayTryAgain = false;
        client.connection.stream.destroy(outage(`no answer within ${connectTimeout / 1_000} s`));
      }, deadline - performance.now()).unref();
      try {
        await this.#open(client, () => (mayTryAgain = false));
        return [];
      } catch (error) {
        client.connection.stream.destroy();
        // It is no problem that a server lacks TLS, unless TLS is required.
        if (attempts.length === 1 || describeError(error) !== NO_TLS) errors.push(withAdvice(error, client));
        if (error instanceof DatabaseError && error.code !== NOT_AUTHORIZED) mayTryAgain = false;
        if (!mayTryAgain || !this._queryable) return errors.length > 0 ? errors : [error];
      } finally {
        clearTimeout(timer);
      }
    }
    return errors.length > 0 ? errors : [new Error(NO_TLS)];
  }

  async #open(client: Client, onSignedIn: () => void): Promise<void> {
    const { checksWritable, parameters } = this.#settings;
    this.#client = client;
    // Until the client is handed over, its errors also reject what is awaited here.
    client.on('error', () => {});
    if (parameters.channel_binding === 'require') requireChannelBinding(client);
    const connecting = client.connect();
    if (!this.#keepsAlive) this.unref();
    await connecting;
    onSignedIn();
    if (checksWritable) {
      const { rows } = await client.query('SHOW transaction_read_only');
      if (rows[0].transaction_read_only === 'on') throw outage('the server is read-only');
    }
    client.on('notification', (notification) => this.emit('notification', notification));
    client.on('error', (error) => {
      this._queryable = false;
      this.emit('error', error);
    });
  }
}

function outage(message: string): Error {
  return Object.assign(new Error(message), { code: UNREACHABLE });
}

/** Adds the ways out to an error that comes of the URL's `sslmode`. */
function withAdvice(error: unknown, { connection }: Client): unknown {
  const advised = (advice: string): Error =>
    Object.assign(new Error(`${describeError(error).trim()} (${advice})`), { code: codeOf(error) });
  if (describeError(error) === NO_TLS) return advised('to connect without TLS, give sslmode=disable');
  // A connection that checks nothing has an `authorizationError` too, and may fail for another reason.
  const refusal: unknown = (connection.stream as TLSSocket).authorizationError;
  if (!refusal || refusal !== codeOf(error)) return error;
  return advised(
    "the server's certificate was refused: give its authority with sslrootcert=FILE, " +
      'add sslmode=verify-ca if it is for another name, or check nothing with sslmode=no-verify',
  );
}

/** pg uses channel binding if the server offers it. This cuts the connection otherwise, before any password is sent. */
function requireChannelBinding({ connection, ssl }: Client): void {
  let isBound = false;
  const refuse = (): void => {
    const error = new Error('channel_binding is require, but the server did not offer SCRAM over TLS');
    connection.stream.destroy();
    connection.emit('error', error);
  };
  // These listeners come before pg's own, which it adds as it connects.
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASL', ({ mechanisms }) => (ssl && mechanisms.includes('SCRAM-SHA-256-PLUS')) || refuse())
    // pg fails the connection if this message has the wrong signature.
    .on('authenticationSASLFinal', () => (isBound = true))
    .on('readyForQuery', () => isBound || refuse());
}

function clientConfig(settings: PostgresSettings, server: Server, usesTls: boolean): ClientConfig {
  const { parameters } = settings;
  const config = {
    host: server.address ?? server.host,
    port: server.port,
    user: parameters.user ?? (process.env.USER || userInfo().username),
    password: parameters.password,
    database: parameters.dbname,
    ssl: usesTls && tlsOptions(settings, server),
    sslnegotiation: (usesTls && parameters.sslnegotiation) || 'postgres',
    enableChannelBinding: usesTls && parameters.channel_binding !== 'disable',
    options: parameters.options,
    application_name: parameters.application_name,
    fallback_application_name: parameters.fallback_application_name ?? 'recloser',
    keepAlive: parameters.keepalives !== '0',
    keepAliveInitialDelayMillis: (Number(parameters.keepalives_idle) || KEEP_ALIVE_SECONDS) * 1_000,
    statement_timeout: Number(parameters.statement_timeout ?? 0),
    lock_timeout: Number(parameters.lock_timeout ?? 0),
    idle_in_transaction_session_timeout: Number(parameters.idle_in_transaction_session_timeout ?? 0),
    query_timeout: Number(parameters.query_timeout ?? 0),
  };
  return config as ClientConfig;
}
