// What every fleet storage must do. Each store's test file runs it against the real thing.
import { createCircuit } from 'recloser';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fleetStore } from '../../dist/fleet/fleet-store.js';
import type { FleetStorage } from '../../dist/fleet/store.js';

type Connect = () => FleetStorage | Promise<FleetStorage>;

/** Makes an empty database for one test, and gives the way to open connections to it, which end with the test. */
export type NewDatabase = () => Connect | Promise<Connect>;

const record = (document = '{}') => ({ version: crypto.randomUUID(), document });
const range = (length) => Array.from({ length }, (_, index) => index);
const writeOne = (storage, name, expected, next, announce) =>
  storage.compareAndSet([{ name, expected, next, announce }]);
const recordsOf = async (storage, ...names) => (await storage.read(names)).records;

const ODD_NAMES = [
  ...['orders', 'Orders', 'orders ', 'orders:version', '"orders"', 'https://orders.internal/v2?a=%20'],
  ...[
    'a',
    'a\0',
    'a\0b',
    'a\\u0000',
    '\0',
    'a\r\nb',
    `'; DROP TABLE circuits; --`,
    '\\',
    '{a,b}',
    '*',
    'NULL',
    '1',
    '01',
  ],
  ...['заказы', '注文🧾', '\u00e9', 'e\u0301', '\ud800', '\ud801', '\ufffd', '__proto__'],
  ...['x'.repeat(512), `${'x'.repeat(511)}y`, '\0'.repeat(512)],
  // Neither repeats itself, so no index can shrink it.
  String.fromCharCode(...range(512).map((n) => 0x4e00 + ((n * 7_919) % 20_000))),
  String.fromCharCode(...range(512).map((n) => 0xd800 + ((n * 7_919) % 1_021))),
];

/** `watches` says whether the storage has a `watch`, which is then tested too. */
export function fleetStorageContract(newDatabase: NewDatabase, { watches }: { watches: boolean }): void {
  /** Two connections, since one would queue the writes and hide a race. */
  async function twoConnections() {
    const connect = await newDatabase();
    return Promise.all([connect(), connect()]);
  }

  describe('fleet storage', () => {
    test('an empty database has no records, and tells the time in whole milliseconds', async () => {
      const [a, b] = await twoConnections();
      const first = await a.read(['orders', 'payments']);
      const written = await writeOne(b, 'orders', undefined, record(), false);

      expect(first.records).toEqual([undefined, undefined]);
      expect([first.now, written.now].every(Number.isInteger)).toBe(true);
      expect(Math.abs(first.now - Date.now())).toBeLessThan(3_600_000);
      expect(written.now).toBeGreaterThanOrEqual(first.now);
      await expect.poll(async () => (await a.read(['orders'])).now).toBeGreaterThan(written.now);
      expect(a.watch !== undefined).toBe(watches);
    });

    test('a write needs the version that is there, and always answers with what is there afterwards', async () => {
      const [a, b] = await twoConnections();
      const [first, second] = [record('first'), record('second')];
      const write = async (storage, expected, next) =>
        (await writeOne(storage, 'orders', expected, next, false)).records;

      expect(await write(a, 'from before a wipe', record())).toEqual([undefined]);
      expect(await write(a, '', record())).toEqual([undefined]);
      expect(await write(a, undefined, first)).toEqual([first]);
      expect(await write(b, undefined, record())).toEqual([first]);
      expect(await write(b, 'another', record())).toEqual([first]);
      expect(await write(b, first.version, second)).toEqual([second]);
      expect(await write(a, first.version, record())).toEqual([second]);
      expect(await recordsOf(a, 'orders')).toEqual([second]);
    });

    test('a write that arrives twice answers the same, and cannot undo a later one', async () => {
      const [a, b] = await twoConnections();
      const [first, second] = [record('first'), record('second')];
      const repeat = async () => (await writeOne(a, 'orders', undefined, first, false)).records;

      expect([await repeat(), await repeat()]).toEqual([[first], [first]]);
      await writeOne(b, 'orders', first.version, second, false);
      expect(await repeat()).toEqual([second]);
    });

    test('of two writers at one version exactly one wins, and both are told which', async () => {
      const connections = await twoConnections();
      for (const name of range(15).map(String)) {
        let expected: string | undefined;
        // First to create the record, then to replace it.
        for (const _ of range(2)) {
          const offers = [record('a'), record('b')];
          const answers = await Promise.all(connections.map((c, n) => writeOne(c, name, expected, offers[n], false)));
          const [winner] = await recordsOf(connections[0], name);
          expect(offers).toContainEqual(winner);
          expect(answers.map(({ records }) => records)).toEqual([[winner], [winner]]);
          expected = winner.version;
        }
      }
    });

    test('writers that try again after each lost race lose no update', async () => {
      const [a, b] = await twoConnections();
      async function addTwenty(storage) {
        let [known] = await recordsOf(storage, 'count');
        for (let added = 0; added < 20; ) {
          const next = record(String(Number(known?.document ?? 0) + 1));
          [known] = (await writeOne(storage, 'count', known?.version, next, true)).records;
          if (known.version === next.version) added++;
        }
      }
      await Promise.all([a, b, a, b].map(addTwenty));
      expect(await recordsOf(a, 'count')).toMatchObject([{ document: '80' }]);
    });

    test('each write of a batch wins or loses by itself, and batches in opposite orders both end', async () => {
      const [a, b] = await twoConnections();
      const [taken, next] = [record('taken'), record('next')];
      await writeOne(b, 'b', undefined, taken, false);
      const writes = [
        { name: 'c', next },
        { name: 'b', next },
        { name: 'a', expected: 'wiped', next },
      ];
      expect((await a.compareAndSet(writes)).records).toEqual([next, taken, undefined]);

      const batch = () => range(100).map((name) => ({ name: String(name), next: record() }));
      const [up, down] = await Promise.all([a.compareAndSet(batch()), b.compareAndSet(batch().reverse())]);
      expect(up.records).toEqual(down.records.reverse());
    });

    test('a reader that has some of the records still gets all of them, as they are now', async () => {
      const [a, b] = await twoConnections();
      const [same, changed] = [record('same'), record('changed')];
      await b.compareAndSet([
        { name: 'same', next: same },
        { name: 'changed', next: changed },
      ]);

      const { records } = await a.read(['same', 'changed', 'wiped'], [same, record(), record()]);
      expect(records).toEqual([same, changed, undefined]);
    });

    test('one read answers for ten thousand names, in their order, with gaps and repeats', async () => {
      const [a, b] = await twoConnections();
      const stored = { 7: record('seven'), 9999: record('last'), 10: record('ten') };
      for (const [name, next] of Object.entries(stored)) await writeOne(a, name, undefined, next, false);
      const names = [...range(10_000).reverse(), 7].map(String);

      expect((await b.read(names)).records).toEqual(names.map((name) => stored[name]));
    });

    test('any name is kept apart from every other', async () => {
      const [a, b] = await twoConnections();
      const records = ODD_NAMES.map((_, index) => record(String(index)));
      for (const [index, name] of ODD_NAMES.entries()) await writeOne(a, name, undefined, records[index], true);

      expect(await recordsOf(b, ...ODD_NAMES)).toEqual(records);
    });

    test.each([
      ['odd JSON', `{ "b": [], "a": 0.12345678901234567890, "a": ${JSON.stringify(ODD_NAMES)} }`],
      ['no JSON', '{"cut short'],
      ['nothing', ''],
      ['a megabyte', '🧾'.repeat(250_000)],
    ])('a document of %s comes back as it was written', async (_kind, document) => {
      const [a, b] = await twoConnections();
      const next = record(document);
      await writeOne(a, 'orders', undefined, next, true);

      expect(await recordsOf(b, 'orders')).toEqual([next]);
    });

    test('two databases share nothing', async () => {
      const [here, there] = [await (await newDatabase())(), await (await newDatabase())()];
      await writeOne(here, 'orders', undefined, record(), true);

      expect(await recordsOf(there, 'orders')).toEqual([undefined]);
    });
  });

  if (watches) describe('watching fleet storage', () => watchContract(twoConnections));
  describe('circuits on two connections', () => circuitsContract(twoConnections));
}

/** Writes a circuit anew, and announces it. */
export async function announce(storage, name) {
  const [known] = await recordsOf(storage, name);
  await writeOne(storage, name, known?.version, record(), true);
}

/** Watches `storage`. `caughtUp` resolves once all that `writer` announced before it has had its chance to be heard. */
export async function watching(storage, writer) {
  const heard = [];
  const markers = new Set();
  const stop = storage.watch((name) => (name.startsWith('marker ') ? markers.add(name) : heard.push(name)));
  onTestFinished(stop);
  async function caughtUp() {
    const marker = `marker ${crypto.randomUUID()}`;
    // A watch takes a moment to begin, and a store that is coming back may still refuse.
    await expect.poll(() => announce(writer, marker).then(() => markers.has(marker))).toBe(true);
  }
  await caughtUp();
  return { heard, stop, caughtUp };
}

function watchContract(twoConnections) {
  test('a watcher hears of writes that were stored and announced, and of no others', async () => {
    const [a, b] = await twoConnections();
    const { heard, caughtUp } = await watching(a, b);
    await writeOne(b, 'quiet', undefined, record(), false);
    await writeOne(b, 'lost', 'another', record(), true);
    await writeOne(b, 'theirs', undefined, record(), true);
    await writeOne(a, 'ours', undefined, record(), true);
    await caughtUp();

    expect(heard).toEqual(['theirs', 'ours']);
  });

  test('a watcher hears any name as it was given', async () => {
    const [a, b] = await twoConnections();
    const { heard, caughtUp } = await watching(a, b);
    for (const name of ODD_NAMES) await announce(b, name);
    await caughtUp();

    expect(heard).toEqual(ODD_NAMES);
  });

  test('a watcher that has stopped hears nothing, while another goes on', async () => {
    const [a, b] = await twoConnections();
    const [stopped, other] = [await watching(a, b), await watching(a, b)];
    stopped.stop();
    await announce(b, 'orders');
    await other.caughtUp();

    expect([stopped.heard, other.heard]).toEqual([[], ['orders']]);
  });

  test('a watcher hears nothing of another database', async () => {
    const [[a, b], [elsewhere]] = [await twoConnections(), await twoConnections()];
    const { heard, caughtUp } = await watching(a, b);
    await announce(elsewhere, 'orders');
    await caughtUp();

    expect(heard).toEqual([]);
  });
}

function circuitsContract(twoConnections) {
  const fail = (circuit) => circuit.run(() => Promise.reject(new Error('down'))).catch(() => {});

  async function twoCircuits(options) {
    const circuits = (await twoConnections()).map((storage) =>
      createCircuit({ name: 'orders', store: fleetStore(storage), ...options }),
    );
    for (const circuit of circuits) {
      onTestFinished(() => circuit.dispose());
      await expect.poll(() => circuit.ready()).toBe(true);
    }
    return circuits;
  }

  test("one's trip opens the other, and the other's probes close both", async () => {
    const [a, b] = await twoCircuits({ trip: { consecutive: 2 }, cooldown: 500 });
    await fail(a);
    await fail(a);
    await expect.poll(() => b.state).not.toBe('closed');

    await expect.poll(() => b.run(() => 'ok').then(() => b.state)).toBe('closed');
    await expect.poll(() => a.state).toBe('closed');
  });

  test('failures that are too few for either add up, and open both', async () => {
    const [a, b] = await twoCircuits({ trip: { count: { failures: 4, window: 60_000 } }, cooldown: 60_000 });
    for (const circuit of [a, b, a, b]) await fail(circuit);

    await expect.poll(() => [a.state, b.state]).toEqual(['open', 'open']);
  });
}
