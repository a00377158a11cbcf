import { promisify } from 'node:util';
import * as grpc from '@grpc/grpc-js';
import * as prisma from '@prisma/client/runtime/library';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { Redis } from 'ioredis';
import { Kysely, PostgresDialect } from 'kysely';
import { MongoNetworkError, MongoServerError } from 'mongodb';
import mysql from 'mysql2/promise';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { expect, onTestFinished, test } from 'vitest';
import { startMariaDb } from '../../tools/store-servers.js';
import { setUpBacklog } from '../support/backlog.js';
import { errorOf, httpError, record, setUp } from '../support/circuit.js';
import { scratchPool, scratchSchema } from '../support/postgres.js';
import { ownRedis } from '../support/stores.js';

async function verdictOf(action) {
  const { circuit } = setUp();
  const calls = record(circuit, 'call');
  await errorOf(circuit.run(action));
  return calls[0].verdict;
}

/** Runs each statement, which must throw, and checks its verdict. */
async function expectVerdicts(run, statementsByVerdict) {
  for (const [verdict, statements] of Object.entries(statementsByVerdict)) {
    for (const statement of statements) expect(await verdictOf(() => run(statement)), `${statement}`).toBe(verdict);
  }
}

const USERS = 'users (id int PRIMARY KEY, age int NOT NULL CHECK (age >= 0), name varchar(3))';
const BAD_ROWS = ['1, 1, NULL', '2, NULL, NULL', '2, -1, NULL', "2, 'old', NULL", "2, 1, 'too long'"];
const BAD_INSERTS = BAD_ROWS.map((row) => `INSERT INTO users VALUES (${row})`);
const raise = (name) => `DO 'BEGIN RAISE EXCEPTION USING ERRCODE = ''${name}''; END'`;

async function poolWithUsers() {
  const schema = scratchSchema();
  const pool = scratchPool({ options: `-c search_path=${schema}` });
  await pool.query(`CREATE SCHEMA ${schema}; CREATE TABLE ${USERS}; INSERT INTO users VALUES (1, 1, NULL)`);
  return pool;
}

test.each([
  ['pg', (pool) => (text) => pool.query(text)],
  ['Drizzle', (pool) => (text) => drizzle(pool).execute(drizzleSql.raw(text))],
])('PostgreSQL through %s', async (_, connect) => {
  const outages = ['cannot_connect_now', 'disk_full', 'read_only_sql_transaction', 'query_canceled', 'internal_error'];
  await expectVerdicts(connect(await poolWithUsers()), {
    success: [...BAD_INSERTS, ...['deadlock_detected', 'serialization_failure', 'foreign_key_violation'].map(raise)],
    failure: ['SELECT * FROM missing', ...[...outages, 'invalid_password', 'insufficient_privilege'].map(raise)],
  });
});

test("Drizzle's rollback is a success", async () => {
  const database = drizzle(await poolWithUsers());
  expect(await verdictOf(() => database.transaction(async (tx) => tx.rollback()))).toBe('success');
});

test("Kysely's missing record is a success", async () => {
  const database = new Kysely({ dialect: new PostgresDialect({ pool: await poolWithUsers() }) });
  const query = database.selectFrom('users').selectAll().where('id', '=', 2);
  expect(await verdictOf(() => query.executeTakeFirstOrThrow())).toBe('success');
});

test('MariaDB through mysql2', async () => {
  const server = await startMariaDb();
  onTestFinished(() => server.stop());
  const connection = await mysql.createConnection({ uri: server.url, multipleStatements: true });
  onTestFinished(() => connection.destroy());
  await connection.query(
    `CREATE DATABASE shop; USE shop; CREATE TABLE ${USERS}; INSERT INTO users VALUES (1, 1, NULL)`,
  );
  await expectVerdicts((text) => connection.query(text), {
    success: [...BAD_INSERTS, 'INSERT INTO users (id) VALUES (2)', "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213"],
    failure: [
      'SELECT * FROM missing',
      // An ambiguous column has the SQLSTATE of a broken constraint.
      'SELECT id FROM users a, users b',
      'START TRANSACTION READ ONLY; DELETE FROM users',
    ],
  });
});

test('Redis through ioredis', async () => {
  const redis = new Redis((await ownRedis()).url);
  onTestFinished(() => redis.disconnect());
  await redis.set('text', 'a');
  const run = (command) => redis.call(...command.split(' '));
  await expectVerdicts(run, {
    success: ['LPUSH text a', 'INCR text', 'INCRBYFLOAT text 1', 'RENAME missing a', 'SET a b EX 0', 'EVALSHA 0 0'],
    failure: ['NO-SUCH-COMMAND', 'AUTH nobody wrong', 'SELECT 99'],
  });
  await run('CONFIG SET maxmemory 1');
  await expectVerdicts(run, { failure: ['SET a b'] });
});

test('gRPC through grpc-js', async () => {
  const [write, read] = [(code) => Buffer.from([code]), (bytes) => bytes[0]];
  const server = new grpc.Server();
  server.register('/Orders/get', ({ request }, answer) => answer({ code: request }), write, read, 'unary');
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', grpc.ServerCredentials.createInsecure());
  const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  onTestFinished(() => {
    client.close();
    server.forceShutdown();
  });
  const get = (name) => promisify(client.makeUnaryRequest).call(client, '/Orders/get', write, read, grpc.status[name]);
  await expectVerdicts(get, {
    success: ['INVALID_ARGUMENT', 'NOT_FOUND', 'ALREADY_EXISTS', 'FAILED_PRECONDITION', 'ABORTED', 'OUT_OF_RANGE'],
    failure: ['UNAVAILABLE', 'DEADLINE_EXCEEDED', 'INTERNAL', 'UNIMPLEMENTED', 'UNAUTHENTICATED', 'PERMISSION_DENIED'],
  });
});

const reject = (error) => Promise.reject(error);
const errorWith = (fields) => Object.assign(new Error('No'), fields);

test("MongoDB's error classes", async () => {
  await expectVerdicts((code) => reject(new MongoServerError({ message: 'No', code })), {
    success: [11000, 121, 112, 2],
    failure: [13, 18, 91, 10107, 50],
  });
  expect(await verdictOf(() => reject(new MongoNetworkError('closed')))).toBe('failure');
});

test("Prisma's error classes", async () => {
  const clientVersion = '6';
  const known = (code, meta) => new prisma.PrismaClientKnownRequestError('No', { code, meta, clientVersion });
  const unknown = (message) => new prisma.PrismaClientUnknownRequestError(message, { clientVersion });
  const fromVersion7 = (code) => {
    const message = `→ 3 prisma.coupon.create({ data: { code: "SAVE5" } })\nDatabase error. Code: \`${code}\`. Message: \`No\``;
    return new prisma.PrismaClientKnownRequestError(message, { code: 'P2039', clientVersion });
  };
  await expectVerdicts(reject, {
    success: [
      ...['23514', '22021'].map(fromVersion7),
      unknown('QueryError(Server(MysqlError { code: 3819, message: "Check constraint is violated", state: "HY000" }))'),
      ...['P2002', 'P2003', 'P2025', 'P2034'].map((code) => known(code)),
      ...['23505', '1062'].map((code) => known('P2010', { code })),
      unknown('QueryError(PostgresError { code: "23514", message: "new row violates a check" })'),
    ],
    failure: [
      ...['P1001', 'P2021', 'P2024'].map((code) => known(code)),
      known('P2010', { code: '42P01' }),
      fromVersion7('53100'),
      unknown('No'),
    ],
    ignore: [new prisma.PrismaClientValidationError('Argument `id` is missing', { clientVersion })],
  });
});

test("errors that only look like a database's are failures", async () => {
  const ownCause = errorWith({});
  ownCause.cause = ownCause;
  await expectVerdicts(reject, {
    failure: [
      ...['23505', 'P2002', 'ER_DUP_ENTRY', 11000, 5].map((code) => errorWith({ code })),
      errorWith({ errno: 1062 }),
      errorWith({ name: 'ValidationError' }),
      new Error('WRONGTYPE of fruit'),
      ownCause,
    ],
  });
});

const duplicateKey = async () => errorOf((await poolWithUsers()).query(BAD_INSERTS[0]));

test.each([
  ['as it is', reject],
  ['as a cause', (cause) => reject(errorWith({ code: 'QUERY_FAILED', cause }))],
  ['as Sequelize wraps it', (original) => reject(errorWith({ original, errors: [{ path: 'id' }] }))],
  ['as TypeORM wraps it', (driverError) => reject(errorWith({ driverError }))],
  ['returned in a pair', (error) => [error, undefined]],
  ['returned beside the data', (error) => ({ data: null, error })],
])('a duplicate key, %s, keeps the entry, with the code as its cause', async (_, wrap) => {
  const error = await duplicateKey();
  // Without `resend`, only an entry that is known not to have been carried out is kept.
  const circuitOptions = { healthCheck: () => true };
  const { backlog, circuit } = setUpBacklog({ deliver: () => wrap(error), resend: false, circuitOptions });
  const calls = record(circuit, 'call');
  expect(await backlog.send('order')).toMatchObject({ status: 'queued' });
  expect(calls).toMatchObject([{ verdict: 'success' }]);
  expect((await backlog.list()).entries).toMatchObject([{ state: 'pending', cause: '23505' }]);
});

test("an error that the circuit's own classify calls a success is still a rejection", async () => {
  const error = await duplicateKey();
  const { backlog } = setUpBacklog({ deliver: () => reject(error), circuitOptions: { classify: () => 'success' } });
  await expect(backlog.send('order')).rejects.toBe(error);
});

test('PostgreSQL stores the failure of whatever deliver gives', async () => {
  const answers = {
    fraction: () => reject(httpError(503.5)),
    'returned fraction': () => ({ status: 404.3, headers: {} }),
    'out of range': () => ({ status: 999, headers: {} }),
    huge: () => reject(httpError(2 ** 40)),
    'bad text': () => reject(errorWith({ code: 'a\0', name: '\ud800', message: 'a\0\ud800' })),
    'no message': () => reject(Object.defineProperty({}, 'message', { get: expect.unreachable })),
  };
  const store = postgresStore(scratchPool(), { schema: scratchSchema() });
  const circuit = createCircuit({ name: 'orders', trip: { consecutive: 1_000 } });
  const backlog = createBacklog({ name: 'events', circuit, store, deliver: (name) => answers[name]() });
  onTestFinished(() => backlog.dispose());
  for (const name of Object.keys(answers)) expect(await backlog.send(name), name).toMatchObject({ status: 'queued' });
  expect(await backlog.stats()).toMatchObject({ pending: 6 });
});
