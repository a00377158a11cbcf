import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { scratchPool, scratchSchema, sql } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';

function onSqlite() {
  const path = scratchFile();
  let ahead = 0;
  return {
    connect() {
      const store = sqliteStore(path, { clock: { now: () => Date.now() + ahead } });
      onTestFinished(() => store.close());
      return store;
    },
    jump() {
      ahead = 3_600_000;
    },
  };
}

function onPostgres() {
  const schema = scratchSchema();
  return {
    connect: () => postgresStore(scratchPool(), { schema }),
    jump: () =>
      sql(`CREATE OR REPLACE FUNCTION ${schema}.recloser_time() RETURNS bigint LANGUAGE sql
           AS 'SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint + 3600000'`),
  };
}

test.each([onSqlite, onPostgres])("%o: a jump of the store's clock disturbs no delivery", async (makeDatabase) => {
  const { connect, jump } = makeDatabase();
  const attempts = [];
  const deliver = (_, { signal }) => new Promise((finish) => attempts.push({ signal, finish }));
  const [sender, other] = [1, 2].map(() => {
    const circuit = createCircuit({ name: 'orders', timeout: false, healthCheck: () => true });
    const backlog = createBacklog({ name: 'events', circuit, store: connect(), deliver, resend: false });
    onTestFinished(() => backlog.dispose());
    return backlog;
  });
  await other.stats();
  const sending = sender.send('paid', { key: 'k' });
  await expect.poll(() => attempts.length).toBe(1);

  await jump();
  for (const backlog of [other, sender, other]) expect(await backlog.stats()).toMatchObject({ pending: 1, dead: 0 });
  expect(attempts[0].signal.aborted).toBe(false);
  attempts[0].finish();

  expect((await sending).status).toBe('delivered');
  expect(await other.stats()).toMatchObject({ pending: 0, dead: 0 });
  expect(attempts).toHaveLength(1);
});
