// Compiled, never run. A type that is wider, narrower or `any` fails, as does a misuse that is accepted.
import { createBacklog, createCircuit, isRefusal, protectFetch, type Refusal, type StateName } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { sqliteStore } from 'recloser/sqlite';
import { typeOf } from './type-of.js';

type Order = { id: string; old?: boolean };
declare function getOrder(id: string, options?: { signal?: AbortSignal }): Promise<Order>;
declare const client: { region: string; get(id: string): Promise<Order>; count(): number; close(): void };

const circuit = createCircuit({ name: 'orders' });

// @ts-expect-error The check itself can fail.
typeOf(JSON.parse('')).is<Order>();
// @ts-expect-error A circuit needs a name.
createCircuit({});
// @ts-expect-error A duration is a number.
createCircuit({ name: 'orders', timeout: '1s' });

// run
typeOf(circuit.run(({ signal }) => getOrder('1', { signal }))).is<Promise<Order>>();
typeOf(circuit.run(() => client.count())).is<Promise<number>>();
// @ts-expect-error It takes a function, not a call that has already started.
circuit.run(getOrder('1'));

// fallback
typeOf(circuit.run(() => getOrder('1'), { fallback: () => ({ id: '' }) })).is<Promise<Order>>();
typeOf(circuit.run(() => getOrder('1'), { fallback: async () => null })).is<Promise<Order | null>>();
// @ts-expect-error A fallback is a function.
circuit.run(() => getOrder('1'), { fallback: null });

// stale
const marked = circuit.run(() => getOrder('1'), {
  stale: { key: '1', maxAge: 1, mark: (order) => ({ id: order.id, old: true }) },
});
typeOf(marked).is<Promise<Order>>();
// @ts-expect-error A stale answer needs a key.
circuit.run(() => getOrder('1'), { stale: { maxAge: 1 } });
// @ts-expect-error A marked answer keeps its type.
circuit.run(() => getOrder('1'), { stale: { key: '1', maxAge: 1, mark: () => 'old' } });

// protect
const guarded = circuit.protect(getOrder, {
  args: ([id], { signal }) => [id, { signal }],
  stale: { maxAge: 1, key: (id) => id.toLowerCase() },
});
typeOf(guarded('1')).is<Promise<Order>>();
typeOf(circuit.protect(getOrder, { fallback: (_error, id) => id.length })('1')).is<Promise<Order | number>>();
// @ts-expect-error The parameters are kept.
guarded(1);
// @ts-expect-error Rewritten arguments must fit the function.
circuit.protect(getOrder, { args: () => [1] });

// proxy
const proxied = circuit.proxy(client, { get: { fallback: () => null }, close: false });
typeOf(proxied.get('1')).is<Promise<Order | null>>();
typeOf(proxied.count()).is<Promise<number>>();
typeOf(proxied.close).is<() => void>();
typeOf(proxied.region).is<string>();
// @ts-expect-error Only methods and nested objects have options.
circuit.proxy(client, { region: {} });

// stream
declare function listOrders(options: { signal: AbortSignal }): Promise<AsyncIterable<Order>>;
for await (const order of circuit.stream(listOrders, { idle: 1_000 })) typeOf(order).is<Order>();
for await (const order of circuit.stream(listOrders, { fallback: async () => [0] })) typeOf(order).is<Order | number>();
// @ts-expect-error The action gives an async iterable.
circuit.stream(() => getOrder('1'));
// @ts-expect-error A stream has no stale answer.
circuit.stream(listOrders, { stale: { key: '', maxAge: 1 } });

// events
circuit.on('state', ({ to }) => typeOf(to).is<StateName>());
circuit.on('refusal', (refusal) => typeOf(refusal).is<Refusal>());
circuit.on('error', (error) => isRefusal(error) && typeOf(error).is<Refusal>());
// @ts-expect-error There is no such event.
circuit.on('open', () => {});

// createBacklog
const backlog = createBacklog({
  name: 'orders',
  circuit,
  store: sqliteStore('backlog.db'),
  deliver: (order: Order, { signal }) => getOrder(order.id, { signal }),
});
const sent = await backlog.send({ id: '1' });
if (sent.status === 'delivered') typeOf(sent.value).is<Order>();
backlog.on('dead', ({ id }) => typeOf(id).is<string>());
// @ts-expect-error What was queued has no value yet.
sent.value;
// @ts-expect-error The payload is what `deliver` takes.
backlog.send('1');

// protectFetch
typeOf(protectFetch(circuit, { fallback: () => new Response() })).is<typeof fetch>();
// @ts-expect-error Its fallback gives a Response.
protectFetch(circuit, { fallback: () => 'text' });

const typed = createBacklog({ name: 'typed', circuit, store: sqliteStore('x'), deliver: (order: Order) => order.id });
void serveAdmin([circuit, typed], { showPayload: ({ id }: Order) => id });
// @ts-expect-error A store is no source.
void serveAdmin([sqliteStore('x')]);
