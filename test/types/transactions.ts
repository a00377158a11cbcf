// Compiled, never run: the adapters take the ORMs' real transactions, and not their root instances.
import type { ITXClientDenyList, PrismaPromise } from '@prisma/client/runtime/library';
import type { Knex } from 'knex';
import type { Kysely } from 'kysely';
import type { Backlog } from 'recloser';
import { fromKnex, fromKysely, fromPrisma } from 'recloser/postgres';

declare const events: Backlog<string>;

declare const knex: Knex;
await knex.transaction((trx) => events.enqueue('', { transaction: fromKnex(trx) }));
// @ts-expect-error It is no transaction.
fromKnex(knex);

declare const kysely: Kysely<{ orders: { id: string } }>;
await kysely.transaction().execute((trx) => events.enqueue('', { transaction: fromKysely(trx) }));
fromKysely(await kysely.startTransaction().execute());
// @ts-expect-error It is no transaction.
fromKysely(kysely);

// A generated client has these members, among others.
declare const prisma: {
  $connect(): Promise<void>;
  $executeRawUnsafe(query: string, ...values: unknown[]): PrismaPromise<number>;
};
declare const tx: Omit<typeof prisma, ITXClientDenyList>;
await events.enqueue('', { transaction: fromPrisma(tx) });
// @ts-expect-error It is no transaction.
fromPrisma(prisma);
