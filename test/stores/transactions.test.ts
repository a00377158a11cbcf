// The adapters for ORMs' transactions, each with the real package. Generating Prisma's client takes 300 MB of
// tools, so a stand-in runs its one method on pg, and throws Prisma's real error class.
import { PrismaClientKnownRequestError } from '@prisma/client/runtime/library';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { CamelCasePlugin, Kysely, sql as kyselySql, PostgresDialect } from 'kysely';
import { createBacklog, createCircuit } from 'recloser';
import { fromDrizzle, fromKnex, fromKysely, fromPrisma, postgresStore } from 'recloser/postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scratchPool, scratchSchema, uniqueName } from '../support/postgres.js';
import { postgresUrl } from '../support/stores.js';

/** For an ORM whose transactions do not nest. */
const savepointBy = (run) => async (tx, work) => {
  await run(tx, 'SAVEPOINT inner_work');
  return work(tx).catch((error) => run(tx, 'ROLLBACK TO inner_work').then(() => Promise.reject(error)));
};

/** Up to version 6, Prisma keeps only the detail of a unique violation. */
function asPrismaError({ code, message, detail = 'N/A' }) {
  const meta = { code, message: code === '23505' ? detail : `ERROR: ${message}` };
  const text = `Raw query failed. Code: \`${code}\`. Message: \`${meta.message}\``;
  return new PrismaClientKnownRequestError(text, { code: 'P2010', meta, clientVersion: '6' });
}

function prismaOn(pool) {
  const methodsOn = (client) => ({
    $executeRawUnsafe: (text, ...values) => client.query(text, values).catch((e) => Promise.reject(asPrismaError(e))),
  });
  async function $transaction(work) {
    const client = await pool.connect();
    try {
      await client.query('BEGIN');
      const result = await work(methodsOn(client));
      await client.query('COMMIT');
      return result;
    } finally {
      client.release(true);
    }
  }
  return { ...methodsOn(pool), $connect() {}, $transaction };
}

const ORMS = {
  Drizzle: {
    open: () => drizzle(scratchPool()),
    adapt: (tx) => fromDrizzle(tx, drizzleSql),
    transact: (db, work) => db.transaction(work),
    nest: (tx, work) => tx.transaction(work),
  },
  Knex: {
    open() {
      const db = knex({ client: 'pg', connection: postgresUrl() });
      onTestFinished(() => db.destroy());
      return db;
    },
    adapt: fromKnex,
    transact: (db, work) => db.transaction(work),
    nest: (trx, work) => trx.transaction(work),
  },
  Kysely: {
    open: () => new Kysely({ dialect: new PostgresDialect({ pool: scratchPool() }), plugins: [new CamelCasePlugin()] }),
    adapt: fromKysely,
    transact: (db, work) => db.transaction().execute(work),
    nest: savepointBy((trx, text) => kyselySql.raw(text).execute(trx)),
  },
  Prisma: {
    open: () => prismaOn(scratchPool()),
    adapt: fromPrisma,
    transact: (db, work) => db.$transaction(work),
    nest: savepointBy((tx, text) => tx.$executeRawUnsafe(text)),
  },
};

const AWKWARD = `? ?? \\? \\\\? $1 $2 :name "' é`;

/** Nothing is delivered until `delivered` is called, so that entries stay stored. */
function setUp({ schema = scratchSchema(), ...options } = {}) {
  const circuit = createCircuit({ name: 'warehouse' });
  circuit.hold('open');
  const received = [];
  const deliver = (payload) => {
    received.push(payload);
    return new Response(null, { status: payload === 'bad' ? 422 : 200 });
  };
  const store = postgresStore(scratchPool(), { schema });
  const backlog = createBacklog({ name: 'events', circuit, store, deliver, ...options });
  onTestFinished(() => backlog.dispose());
  async function delivered() {
    circuit.release();
    await backlog.drained();
    circuit.hold('open');
    return received;
  }
  return { backlog, delivered };
}

describe.each(Object.entries(ORMS))('%s', (name, { open, adapt, transact, nest }) => {
  test('an entry is kept by a commit, and taken back by a rollback, also to a savepoint', async () => {
    const [db, { backlog, delivered }] = [open(), setUp()];
    const enqueue = (tx, payload) => backlog.enqueue(payload, { key: 'k', transaction: adapt(tx) });
    const regretting = (payload) => (tx) => enqueue(tx, payload).then(() => Promise.reject(new Error('declined')));

    await expect(transact(db, regretting('rolled back'))).rejects.toThrow('declined');
    await transact(db, async (tx) => {
      await enqueue(tx, 'first');
      await expect(nest(tx, regretting('rolled back to a savepoint'))).rejects.toThrow('declined');
      await nest(tx, (inner) => enqueue(inner, 'nested'));
      expect(await backlog.stats()).toMatchObject({ pending: 0 });
    });
    expect(await delivered()).toEqual(['first', 'nested']);
  });

  test('each refusal has its code, whatever the id says, and a savepoint lets the transaction go on', async () => {
    const [db, { backlog, delivered }] = [open(), setUp({ maxEntries: 2 })];
    const id = 'Recloser BACKLOG_FULL: ?';
    await backlog.enqueue('bad', { id: 'dead' });
    await delivered();

    await transact(db, async (tx) => {
      const enqueue = (payload, id) => nest(tx, (inner) => backlog.enqueue(payload, { id, transaction: adapt(inner) }));
      await enqueue('kept', id);
      await expect(enqueue('other', id)).rejects.toMatchObject({ code: 'ENTRY_CONFLICT' });
      await expect(enqueue('bad', 'dead')).rejects.toMatchObject({ code: 'ENTRY_DEAD' });
      await expect(enqueue('more', 'Recloser ENTRY_DEAD:')).rejects.toMatchObject({ code: 'BACKLOG_FULL' });
    });
    expect(await delivered()).toEqual(['bad', 'kept']);
  });

  test('placeholders and quotes stay text in a payload, an id, a key and the name of the schema', async () => {
    const schema = scratchSchema(onTestFinished, AWKWARD + uniqueName().slice(-12));
    const [db, { backlog, delivered }] = [open(), setUp({ schema })];
    await transact(db, async (tx) => {
      await backlog.enqueue({ [AWKWARD]: AWKWARD }, { id: AWKWARD, key: AWKWARD, transaction: adapt(tx) });
      await backlog.enqueue(Uint8Array.of(0, 63, 255), { key: AWKWARD, transaction: adapt(tx) });
    });
    expect(await backlog.get(AWKWARD)).toMatchObject({ key: AWKWARD });
    expect(await delivered()).toEqual([{ [AWKWARD]: AWKWARD }, Uint8Array.of(0, 63, 255)]);
  });

  test('the root instance, a pool and nothing at all are refused', () => {
    for (const given of [open(), scratchPool(), undefined])
      expect(() => adapt(given)).toThrow(`transaction is not a ${name} transaction`);
  });
});

test("Drizzle's adapter asks for the template tag", async () => {
  await ORMS.Drizzle.open().transaction(async (tx) => expect(() => fromDrizzle(tx)).toThrow("from 'drizzle-orm'"));
});

test.each([
  ['Knex', (db) => db.transaction(), (trx) => trx.commit()],
  ['Kysely', (db) => db.startTransaction().execute(), (trx) => trx.commit().execute()],
])('a transaction of %s that its user ends takes entries until then', async (name, begin, commit) => {
  const { open, adapt } = ORMS[name];
  const [trx, { backlog, delivered }] = [await begin(open()), setUp()];
  await backlog.enqueue('in time', { transaction: adapt(trx) });
  await commit(trx);
  await expect(backlog.enqueue('late', { transaction: adapt(trx) })).rejects.toThrow(/already (complete|committed)/);
  expect(await delivered()).toEqual(['in time']);
});
