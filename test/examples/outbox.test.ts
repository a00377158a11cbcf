import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Kysely, PostgresDialect } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createOutbox, ORDERS_TABLE } from '../../examples/outbox/events.js';
import { placeOrder as withKysely } from '../../examples/outbox/with-kysely.js';
import { placeOrder as withPg } from '../../examples/outbox/with-pg.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchPool, sql, uniqueName } from '../support/postgres.js';
import { postgresUrl } from '../support/stores.js';

/** The example uses the default schema, so each test has a database of its own. */
async function setUp() {
  const name = uniqueName();
  await sql(`CREATE DATABASE ${name}`);
  onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
  const url = Object.assign(new URL(postgresUrl()), { pathname: name }).href;
  await sql(ORDERS_TABLE, [], url);
  const warehouse = await recordingService(200);
  function start() {
    const pool = scratchPool({ connectionString: url, max: 10 });
    const outbox = createOutbox(pool, warehouse.url);
    onTestFinished(() => outbox.dispose());
    return { pool, outbox };
  }
  const announced = () => warehouse.got.map(({ text }) => JSON.parse(text).order.id).sort();
  const stored = async () => (await sql('SELECT id FROM orders ORDER BY id', [], url)).map(({ id }) => id);
  return { url, warehouse, start, announced, stored };
}

describe.each([
  ['pg', withPg],
  ['Kysely', (pool, ...rest) => withKysely(new Kysely({ dialect: new PostgresDialect({ pool }) }), ...rest)],
])('with %s', (_, placeOrder) => {
  test('of ten orders that fill a pool of ten at its first use, exactly those that commit are announced', async () => {
    const { start, announced, stored } = await setUp();
    const { pool, outbox } = start();
    const charges = [];
    const charge = (isPaid) => () =>
      new Promise((resolve, reject) => {
        charges.push(() => (isPaid ? resolve() : reject(new Error('declined'))));
        if (charges.length === 10) for (const end of charges) end();
      });

    const placed = await Promise.allSettled(
      Array.from({ length: 10 }, (_, n) => placeOrder(pool, outbox, { id: `${n}`, total: n }, charge(n % 2 === 0))),
    );
    await outbox.drained();

    expect([await stored(), announced()]).toEqual(Array(2).fill(['0', '2', '4', '6', '8']));
    expect(placed[1].reason.message).toBe('declined');
    expect(await outbox.result(placed[0].value)).toMatchObject({ state: 'delivered', status: 200 });
  });
});

test('after a kill, the next process announces the order that was committed, and not the one that was open', async () => {
  const { url, start, announced, stored } = await setUp();
  const script = `
    import pg from 'pg';
    import { createOutbox } from './examples/outbox/events.ts';
    import { placeOrder } from './examples/outbox/with-pg.ts';
    const pool = new pg.Pool({ connectionString: process.argv[1] });
    const outbox = createOutbox(pool, process.argv[2]);
    await new Promise((isOpen) => placeOrder(pool, outbox, { id: 'open', total: 1 }, () => new Promise(isOpen)));
    await placeOrder(pool, outbox, { id: 'committed', total: 1 }, async () => {});
    process.kill(process.pid, 'SIGKILL');`;
  const down = await recordingService(503);
  const args = ['--import', 'tsx', '--input-type=module', '--eval', script, url, down.url];
  expect(await once(spawn(process.execPath, args, { stdio: 'inherit' }), 'exit')).toEqual([null, 'SIGKILL']);

  await start().outbox.drained();
  expect([await stored(), announced()]).toEqual([['committed'], ['committed']]);
}, 30_000);
