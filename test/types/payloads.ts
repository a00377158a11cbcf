// Compiled, never run. What a backlog takes as a payload, and what one that only stores can do.
import { type Backlog, createBacklog, createCircuit, type StoreOnlyBacklog } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { collectMetrics } from 'recloser/prometheus';
import { sqliteStore } from 'recloser/sqlite';
import { typeOf } from './type-of.js';

interface Order {
  id: string & { brand?: 'id' };
  note?: string | undefined;
  tags: readonly string[];
  position: [number, number];
  parts: Order[];
  extra: Record<string, unknown>;
}
type Json = string | number | boolean | null | Json[] | { [field: string]: Json };
declare const order: Order;
declare const json: Json;
declare function backlogOf<T>(): Backlog<T>;

void backlogOf<Order>().send(order);
void backlogOf<Json>().send(json);
void backlogOf<unknown>().send(order);
void backlogOf<Order | Uint8Array>().enqueue(Buffer.of(1));
void backlogOf<{ at: Date | string }>().send({ at: '2027-01-01' });
export const widened: Backlog = backlogOf<Order>();

export function generic<T>(bare: Backlog<T>, wrapped: Backlog<{ items: T[] }>, payload: T): void {
  void bare.send(payload);
  void wrapped.enqueue({ items: [payload] });
}

// @ts-expect-error JSON would turn a Date into a string.
void backlogOf<{ order: { at: Date } }>().send({ order: { at: new Date() } });
// @ts-expect-error JSON would empty a Map.
void backlogOf<Map<string, number>>().enqueue(new Map<string, number>());
// @ts-expect-error JSON has no bigint.
void backlogOf<{ ids: bigint[] }>().send({ ids: [1n] });
// @ts-expect-error JSON would drop a function.
void backlogOf<Order | { run(): void }>().send({ run() {} });
// @ts-expect-error Bytes are a whole payload, and no part of one.
void backlogOf<{ body: Uint8Array }>().send({ body: Uint8Array.of(1) });

const store = sqliteStore('backlog.db');
const circuit = createCircuit({ name: 'orders' });
const web = createBacklog({ name: 'orders', store, partition: ({ id }: Order) => id });
typeOf(web).is<StoreOnlyBacklog<Order>>();
void web.enqueue(order, { delay: 1_000 });
void serveAdmin(web);
collectMetrics(web);
export const either: StoreOnlyBacklog<Order> = backlogOf<Order>();
// @ts-expect-error A backlog that only stores cannot send.
void web.send(order);
// @ts-expect-error A circuit needs deliver.
createBacklog({ name: 'orders', store, circuit });
// @ts-expect-error deliver needs a circuit.
createBacklog({ name: 'orders', store, deliver: () => {} });
// @ts-expect-error That option is the worker's.
createBacklog({ name: 'orders', store, expireAfter: 1_000 });
// @ts-expect-error An erasure says what it is for.
void web.erase({});
// @ts-expect-error A missing partition is not the whole backlog.
void web.pause({ partition: undefined });

const worker = createBacklog<Order>({ name: 'orders', store, circuit, deliver: ({ id }) => id });
typeOf(worker).is<Backlog<Order>>();
