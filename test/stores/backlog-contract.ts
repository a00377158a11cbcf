// What every backlog store must do. Each store's test file runs it against the real thing.

import { describe, expect, test } from 'vitest';
import { type BacklogStore, READY_LOOKAHEAD, SWEEP_SIZE } from '../../dist/backlog/store.js';
import { seededClock } from '../support/clock.js';

/** Makes an empty database for one test, and gives the way to open connections to it that keep time by `clock`. */
export type NewDatabase = (clock: { now(): number }) => Promise<() => BacklogStore> | (() => BacklogStore);

const CLAIM_FOR = 6_000;
const TERMS = {
  claimFor: CLAIM_FOR,
  maxEntries: 1e7,
  maxBytes: 10 * 2 ** 30,
  deadHoldsKey: true,
  expireAfter: undefined,
};
const NO_HISTORY = {
  attempts: 0,
  streak: 0,
  ownFailures: 0,
  deniedWith: undefined,
  wasAbandoned: false,
  lastError: undefined,
  sinceFailure: undefined,
  sinceFirstOwnFailure: undefined,
  isOvertaken: false,
};

const range = (length) => Array.from({ length }, (_, index) => index);
const ids = (entries) => entries.map(({ id }) => id);
const statuses = ({ added }) => added.map(({ status }) => status);
const payloadOf = (text) => ({ format: 'json', bytes: new TextEncoder().encode(JSON.stringify(text)) });
/** A store may give any kind of Uint8Array. */
const plain = ({ format, bytes }) => ({ format, bytes: new Uint8Array(bytes) });
const message = (id, key = undefined, more = {}) => ({ id, key, payload: payloadOf(id), ...more });
const failedAttempt = (next, failure = {}) => ({
  next,
  failure: { error: 'HTTP 500', kind: 'failed', cause: 'HTTP 500', streak: 1, ownFailures: 0, ...failure },
});
const dead = (id, key = undefined) => message(id, key, { failedAttempt: failedAttempt('dead') });

/** One owner's way to a backlog. */
function writer(storage, owner) {
  /** It speaks for a backlog without partitions, and adds the view of its one partition to the overview. */
  async function commit({ terms, replay, wake, ...batch } = {}) {
    const { partitions, overview, ...receipt } = await storage.commit({
      ...batch,
      replay: [{ partition: '', wake, lease: replay ? 'take' : 'free', ...replay }],
      terms: { ...TERMS, owner, ...terms },
    });
    const { ready, nextDueIn, lease } = partitions.find(({ partition }) => partition === '');
    return { ...receipt, overview: { ...overview, ready, nextDueIn, lease } };
  }
  return {
    storage,
    commit,
    get: (id) => storage.get(id),
    list: (query = {}) => storage.list({ state: undefined, limit: 100, after: undefined, ...query }),
    retry: (selection) => storage.retry(selection),
    drop: (selection) => storage.drop(selection),
    add: (...add) => commit({ add }),
    claim: async (claim = 100, order = 'oldest') => (await commit({ replay: { claim, order } })).claimed,
    settle: ({ seq }, result, terms = {}) => commit({ settle: [{ seq, result }], terms }),
    overview: async () => (await commit()).overview,
  };
}

export function backlogStoreContract(newDatabase: NewDatabase): void {
  /** `a` and `b` are two owners of one backlog, each with a connection, since one would queue their races. */
  async function setUp() {
    const clock = seededClock(1_800_000_000_000);
    const connect = await newDatabase(clock);
    const first = connect();
    return {
      clock,
      a: writer(first.backlog('events'), 'a'),
      b: writer(connect().backlog('events'), 'b'),
      backlogs: () => first.backlogs(),
      poll: () => first.poll(),
      active: async () => (await first.poll()).filter(({ hasWork }) => hasWork).map(({ name }) => name),
      named: (name) => writer(first.backlog(name), 'a'),
    };
  }

  test('the store lists the backlogs that hold entries', async () => {
    const { a, named, backlogs } = await setUp();
    expect(await backlogs()).toEqual([]);
    await a.add(message('x'), message('y'), dead('z'));
    await named('emptied').add(message('x'));
    await named('emptied').drop({ id: 'x' });
    expect(await backlogs()).toEqual([
      { name: 'events', pending: 2, dead: 1, scheduled: 0, paused: false, pausedPartitions: 0 },
    ]);
  });

  test("a partition's gap is kept for every owner, notes a new entry, and ends with a retry", async () => {
    const { a, b, clock } = await setUp();
    const gapAfter = async ({ storage }, gap = undefined) =>
      (await storage.commit({ terms: { ...TERMS, owner: 'a' }, replay: [{ partition: '', gap }] })).partitions[0].gap;
    await a.add(message('x'));
    clock.advance(100);
    await gapAfter(a, { state: '{"wait":5}', age: 30 });
    clock.advance(100);
    expect(await gapAfter(b)).toEqual({ state: '{"wait":5}', age: 130, hasNewEntry: false });
    await b.add(message('y'));
    expect(await gapAfter(a)).toMatchObject({ hasNewEntry: true });
    expect(await gapAfter(a, 'none')).toBeUndefined();
    await gapAfter(a, { state: '{}', age: 0 });
    await b.retry({ id: 'x' });
    expect(await gapAfter(a)).toBeUndefined();
  });

  test('claiming stops with the entry that reaches the bytes asked for', async () => {
    const { a } = await setUp();
    await a.add(message('x'), message('y'), message('z'));
    const { claimed } = await a.commit({ replay: { claim: 3, bytes: 4, order: 'oldest' } });
    expect(ids(claimed)).toEqual(['x', 'y']);
  });

  test('a rejected entry is kept only if another writer was told that it exists', async () => {
    const { a, b } = await setUp();
    const { added } = await a.add(message('x', 'k1', { claim: true }), message('y', 'k2', { claim: true }));
    await b.add(message('y', 'k2'), message('x', 'k1', { payload: payloadOf('other') }), message('x', 'other'));
    await a.commit({ settle: added.map(({ seq }) => ({ seq, result: failedAttempt('dead'), onlyIfRepeated: true })) });
    expect((await a.list()).entries).toMatchObject([{ id: 'y', state: 'dead' }]);
  });

  test('an addition with `once` is left out from the commit that delivers its id until the result ends', async () => {
    const { a, b, clock } = await setUp();
    const terms = { keepResults: 1_000, maxResults: 10 };
    const once = message('x', undefined, { once: true });
    const [{ seq }] = (await a.add({ ...once, claim: true })).added;
    expect(statuses(await b.add(once))).toEqual(['exists']);

    const results = [{ id: 'x', seq, partition: '', attempts: 1, queuedAt: clock.now() }];
    const add = [once, message('y', undefined, { once: true })];
    const receipt = await a.commit({ settle: [{ seq, result: 'remove' }], results, add, terms });
    expect([statuses(receipt), receipt.overview.pending]).toEqual([['delivered', 'stored'], 1]);
    await clock.advance(999);
    expect(statuses(await b.add(once))).toEqual(['delivered']);
    await clock.advance(1);
    expect(statuses(await b.add(once))).toEqual(['stored']);
  });

  describe('delays', () => {
    test('an entry holds up nothing until it is due, and then joins the end of its key', async () => {
      const { a, b, clock, active, backlogs } = await setUp();
      const later = (id, delay) => message(id, 'k', { delay });
      const first = await a.add(later('d2', 2_000), later('d1a', 1_000), later('d1b', 1_000));
      expect(statuses(first)).toEqual(['deferred', 'deferred', 'deferred']);
      expect(first.overview).toMatchObject({
        pending: 0,
        scheduled: 3,
        bytes: 14,
        hasWaiting: false,
        nextCommitIn: 1_000,
      });
      expect(await backlogs()).toMatchObject([{ pending: 0, scheduled: 3 }]);
      expect(statuses(await a.add(message('now', 'k', { claim: true })))).toEqual(['claimed']);
      clock.advance(999);
      expect(await b.overview()).toMatchObject({ pending: 1, scheduled: 3, nextCommitIn: 1 });
      clock.advance(1);
      await b.add(message('after', 'k'));
      clock.advance(1_000);
      expect(await active()).toEqual(['events']);
      expect(await b.overview()).toMatchObject({ pending: 5, scheduled: 0, nextCommitIn: undefined });
      expect(ids((await a.list({ key: 'k' })).entries)).toEqual(['now', 'd1a', 'd1b', 'after', 'd2']);
      expect(plain((await a.get('d2')).payload)).toEqual(payloadOf('d2'));
    });

    test('a new entry does not pass one of its key among more that are due than a commit takes in', async () => {
      const { a, clock } = await setUp();
      await a.add(...range(2_001).map((n) => message(`e${n}`, n === 2_000 ? 'k' : undefined, { delay: 5 })));
      clock.advance(5);
      const receipt = await a.add(message('new', 'k', { claim: true }), message('free', 'other', { claim: true }));
      expect([statuses(receipt), receipt.hasMore]).toEqual([['deferred', 'claimed'], true]);
      await a.commit();
      expect(ids((await a.list({ key: 'k' })).entries)).toEqual(['e2000', 'new']);
    });

    test('it counts against the limits, keeps its id, and expires counting from when it is due', async () => {
      const { a, clock, active } = await setUp();
      await a.add(message('x', 'k', { delay: 5_000 }));
      const receipt = await a.commit({ add: [message('x', 'other'), message('y')], terms: { maxEntries: 1 } });
      expect(receipt.added).toMatchObject([
        { status: 'exists', entry: { id: 'x', key: 'k' }, isDead: false, isClaimed: false },
        { status: 'full' },
      ]);
      expect(statuses(await a.commit({ add: [message('y')], terms: { maxBytes: 5 } }))).toEqual(['full']);
      expect([await a.storage.storedAmong(['x', 'y']), await active()]).toEqual([['x'], []]);
      const expired = async () => ids((await a.commit({ terms: { expireAfter: 100 } })).expired);
      clock.advance(5_099);
      expect(await expired()).toEqual([]);
      clock.advance(1);
      expect(await expired()).toEqual(['x']);
    });

    test('it is looked up, listed, cancelled and made due', async () => {
      const { a, clock } = await setUp();
      await a.add(
        ...[3, 1, 2].map((n) => message(`e${n}`, `k${n}`, { delay: n * 1_000, partition: n > 1 ? 'p' : 'q' })),
      );
      clock.advance(100);
      expect(await a.get('e1')).toMatchObject({ state: 'scheduled', dueIn: 900, age: 100, key: 'k1', attempts: 0 });
      expect(await a.storage.result('e1')).toMatchObject({ state: 'scheduled' });
      const listed = async (query) => ids((await a.list({ state: 'scheduled', ...query })).entries);
      const { next } = await a.list({ state: 'scheduled', limit: 1 });
      expect(await Promise.all([{}, { after: next }, { partition: 'p' }, { key: 'k3' }].map(listed))).toEqual([
        ['e1', 'e2', 'e3'],
        ['e2', 'e3'],
        ['e2', 'e3'],
        ['e3'],
      ]);
      expect([await a.drop({ id: 'e1' }), await a.retry({ id: 'e3' })]).toEqual([1, 1]);
      expect(await a.overview()).toMatchObject({ pending: 1, scheduled: 1, bytes: 8, nextCommitIn: 1_900 });
      expect(await a.storage.partitions(9)).toMatchObject([{ partition: 'p', pending: 1, scheduled: 1 }]);
    });

    test('scheduled and dead entries without a partition are handed over to be given one', async () => {
      const { a } = await setUp();
      const { unassigned } = await a.commit({
        add: [message('x', 'k', { delay: 9 }), dead('y')],
        terms: { isPartitioned: true },
      });
      expect(await a.storage.erase({ partition: 'p' })).toMatchObject({ entries: 0, unassigned: 2 });
      await a.commit({ assign: unassigned.map(({ seq }) => ({ seq, partition: 'p' })) });
      expect(await a.storage.erase({ partition: 'p' })).toMatchObject({ entries: 2, unassigned: 0 });
    });
  });

  describe('pauses', () => {
    const replayOf = ({ storage }, partition, more = {}) =>
      storage.commit({
        terms: { ...TERMS, owner: 'a' },
        replay: [{ partition, lease: 'take', claim: 9, order: 'oldest', ...more }],
      });

    test.each(['p', undefined])('with %s paused, nothing is claimed and nothing is work', async (paused) => {
      const { a, b, active } = await setUp();
      expect([await b.storage.pause(paused), await b.storage.pause(paused)]).toEqual([true, false]);
      const added = await a.add(
        message('x', 'k', { partition: 'p', claim: true }),
        message('y', undefined, { partition: 'p', failedAttempt: failedAttempt(500) }),
      );
      expect(statuses(added)).toEqual(['stored', 'stored']);
      for (const order of ['oldest', 'newest', 'least-tried']) {
        const receipt = await replayOf(a, 'p', { order, gap: { state: '{}', age: 0 } });
        expect(receipt).toMatchObject({
          claimed: [],
          partitions: [{ pending: 2, ready: 0, nextDueIn: undefined }],
          overview: { hasWaiting: false, isPaused: paused === undefined },
        });
      }
      expect(await active()).toEqual([]);
      const { heard } = await a.commit();
      expect([await b.storage.resume(paused), await b.storage.resume(paused)]).toEqual([true, false]);
      expect(await active()).toEqual(['events']);
      const news = await a.storage.commit({ terms: { ...TERMS, owner: 'a' }, since: heard });
      expect(news.partitions).toMatchObject([{ partition: 'p', ready: 1, nextDueIn: 500, gap: undefined }]);
      expect(ids((await replayOf(a, 'p')).claimed)).toEqual(['x']);
    });

    test("a partition's pause holds no other, and outlasts its entries and the backlog's pause", async () => {
      const { a, clock, backlogs } = await setUp();
      await a.storage.pause('p');
      await a.add(message('x', undefined, { partition: 'p' }));
      await a.drop({ id: 'x' });
      expect(await backlogs()).toMatchObject([{ pending: 0, paused: false, pausedPartitions: 1 }]);
      await a.storage.pause();
      await a.storage.resume();
      clock.advance(120_000);
      await a.add(message('z', undefined, { partition: 'q' }));
      expect(await a.storage.partitions(9, { paused: true })).toMatchObject([{ partition: 'p', paused: true }]);
      await a.add(message('y', undefined, { partition: 'p' }));
      expect([ids((await replayOf(a, 'p')).claimed), ids((await replayOf(a, 'q')).claimed)]).toEqual([[], ['z']]);
    });

    test('the poll shows a change, and a commit tells only what has changed, or all after a long time', async () => {
      const { a, b, clock, poll } = await setUp();
      await b.storage.pause('p');
      await b.storage.pause('q');
      const first = await a.commit();
      expect(first.pauses).toEqual({ isComplete: true, paused: ['p', 'q'], resumed: [] });
      const since = { pausesSince: first.overview.revision };
      expect((await a.commit(since)).pauses).toBeUndefined();
      expect(await poll()).toEqual([{ name: 'events', hasWork: false, revision: since.pausesSince }]);
      await b.storage.resume('p');
      await b.storage.pause('r');
      expect((await poll())[0].revision).toBeGreaterThan(since.pausesSince);
      expect((await a.commit(since)).pauses).toEqual({ isComplete: false, paused: ['r'], resumed: ['p'] });
      clock.advance(61_000);
      await b.storage.resume('r');
      expect((await a.commit(since)).pauses).toEqual({ isComplete: true, paused: ['q'], resumed: [] });
    });
  });

  describe('erasing', () => {
    const terms = { keepResults: 60_000, maxResults: 1e6, deadHoldsKey: false };
    const result = (id, more) => ({ id, partition: 'p', attempts: 1, queuedAt: 0, ...more });
    async function erase({ storage }, selector) {
      const totals = { entries: 0, results: 0 };
      for (let next = 0; next !== undefined; ) {
        const step = await storage.erase(selector, next);
        totals.entries += step.entries;
        totals.results += step.results;
        next = step.next;
      }
      return totals;
    }

    test.each([{ partition: 'p' }, { key: 'k' }, { key: 'k', partition: 'p' }])(
      '%o takes every state, and no more',
      async (selector) => {
        const { a } = await setUp();
        const all = (partition, key) => [
          { ...dead(`${key}-dead`, key), partition },
          message(`${key}-flying`, key, { partition, claim: true }),
          message(`${key}-behind`, key, { partition }),
          message(`${key}-later`, key, { partition, delay: 9 }),
        ];
        const results = [
          result('shown', { key: 'k' }),
          result('hidden', { secretKey: 'k' }),
          result('other', { key: 'j', partition: 'q' }),
        ];
        const { added } = await a.commit({ add: [...all('p', 'k'), ...all('q', 'j')], results, terms });
        expect(await erase(a, selector)).toEqual({ entries: 4, results: 2 });

        const { seq } = added[1];
        const late = await a.commit({
          settle: [{ seq, result: failedAttempt('dead') }],
          results: [result('k-flying', { seq, key: 'k' })],
          terms,
        });
        expect(late).toMatchObject({ unsettled: [seq], overview: { pending: 2, dead: 1, scheduled: 1, bytes: 37 } });
        const states = ['k-flying', 'shown', 'hidden', 'other'].map(async (id) => (await a.storage.result(id))?.state);
        expect(await Promise.all(states)).toEqual([undefined, undefined, undefined, 'delivered']);
        expect(await a.storage.partitions(9)).toMatchObject([{ partition: 'q' }]);
      },
    );

    test.each([{ partition: 'p' }, { key: 'k' }])('one step of %o leaves the beginning of a key', async (selector) => {
      const { a } = await setUp();
      const ofKey = (id, delay) => message(id, 'k', { partition: 'p', delay });
      await a.add(...range(SWEEP_SIZE + 1).map((n) => ofKey(`e${n}`)), ofKey('later', 9));
      expect(await a.storage.erase(selector)).toMatchObject({ entries: SWEEP_SIZE, next: 0 });
      expect([ids((await a.list()).entries), await a.get('later')]).toEqual([['e0', 'e1'], undefined]);
    });

    test('it finds the results beyond one step, and that of an entry that had lost its key', async () => {
      const { a } = await setUp();
      const [{ seq }] = (await a.commit({ add: [dead('x', 'k')], terms })).added;
      await a.retry({ id: 'x' });
      await a.claim();
      const results = [
        ...range(5_001).map((n) => result(`r${n}`, { key: n % 5_000 ? 'j' : 'k' })),
        result('x', { seq }),
      ];
      await a.commit({ settle: [{ seq, result: 'remove' }], results, terms });
      expect(await erase(a, { key: 'k' })).toEqual({ entries: 0, results: 3 });
      await expect(a.storage.erase({ key: '' })).rejects.toThrow('needs a key or a partition');
    });
  });

  test('a dead entry goes once it has been dead for keepDead, and its key passes on', async () => {
    const { a, clock } = await setUp();
    const terms = { keepDead: 1_000 };
    const [{ seq }] = (await a.add(message('x', 'k', { claim: true }), message('y', 'k'))).added;
    clock.advance(5_000);
    expect((await a.settle({ seq }, failedAttempt('dead'), terms)).overview.nextCommitIn).toBe(1_000);
    clock.advance(999);
    expect((await a.commit({ terms })).overview).toMatchObject({ dead: 1, ready: 0, nextCommitIn: 1 });
    clock.advance(1);
    expect(await a.overview()).toMatchObject({ dead: 1 });
    expect((await a.commit({ terms })).overview).toMatchObject({ dead: 0, ready: 1, nextCommitIn: undefined });
  });

  test('an owner that only stores takes over no claim, and has the limits that the backlog last ran with', async () => {
    const { a, b, clock } = await setUp();
    await a.commit({ add: [message('x', 'k', { claim: true })], terms: { maxEntries: 1 } });
    clock.advance(CLAIM_FOR);
    const terms = { ...TERMS, owner: 'b', delivers: false, maxEntries: undefined, maxBytes: undefined };
    const receipt = await b.storage.commit({ terms, add: [message('y')] });
    expect(receipt).toMatchObject({ added: [{ status: 'full' }], abandoned: [], partitions: [] });
  });

  describe('adding', () => {
    test('a backlog that was never written to is empty', async () => {
      const { a } = await setUp();
      expect(await a.get('x')).toBeUndefined();
      expect(await a.list()).toEqual({ entries: [], next: undefined });
      expect([await a.retry({ id: 'x' }), await a.drop({ dead: 5 })]).toEqual([0, 0]);
      expect(await a.commit()).toStrictEqual({
        lost: [],
        unsettled: [],
        pauses: { isComplete: true, paused: [], resumed: [] },
        added: [],
        abandoned: [],
        expired: [],
        conflicting: [],
        claimed: [],
        prefetched: [],
        unassigned: [],
        heard: undefined,
        hasMore: false,
        overview: {
          hasWaiting: false,
          pending: 0,
          dead: 0,
          bytes: 0,
          oldestAge: undefined,
          ready: 0,
          nextDueIn: undefined,
          hasClaims: false,
          scheduled: 0,
          isPaused: false,
          nextCommitIn: undefined,
          revision: 0,
          lease: 'free',
        },
      });
    });

    test('another connection sees an entry as soon as its commit resolves', async () => {
      const { a, b, clock } = await setUp();
      expect((await a.add(message('x', 'k'))).added).toEqual([
        { status: 'stored', seq: expect.any(Number), storedAt: clock.now() },
      ]);
      clock.advance(250);
      const { payload, ...summary } = await b.get('x');
      expect(summary).toEqual({
        revision: expect.any(Number),
        id: 'x',
        key: 'k',
        state: 'pending',
        bytes: 3,
        age: 250,
        attempts: 0,
        lastError: undefined,
      });
      expect(plain(payload)).toEqual(payloadOf('x'));
      expect(await b.overview()).toMatchObject({ pending: 1, dead: 0, bytes: 3, oldestAge: 250, ready: 1 });
    });

    test('payloads keep their format and every byte, empty or large', async () => {
      const { a } = await setUp();
      const payloads = [
        { format: 'bytes', bytes: new Uint8Array(0) },
        { format: 'buffer', bytes: Uint8Array.from(range(256)) },
        { format: 'bytes', bytes: Uint8Array.of(1, 2, 3, 4).subarray(1, 3) },
        { format: 'bytes', bytes: new Uint8Array(2 ** 21).fill(7) },
        payloadOf('\0 \ud800 é'),
      ];
      await a.add(...payloads.map((payload, index) => message(`e${index}`, undefined, { payload })));
      const brief = ({ format, bytes }) => [format, Buffer.from(bytes).toString('base64')];
      expect((await a.claim()).map(({ payload }) => brief(payload))).toEqual(payloads.map(brief));
    });

    test('names, ids and keys are exact text, of up to 512 characters of any kind', async () => {
      const { named } = await setUp();
      const longest = String.fromCodePoint(...range(512).map((n) => 0x10000 + ((n * 7_919) % 60_000)));
      const labels = ['a', 'A', 'a ', '\u00e9', 'e\u0301', '1', '01', '%', "'; --", '\\', '{a,"b"}', 'NULL', longest];
      const backlog = named(longest);
      await backlog.add(...labels.map((label) => message(label, label)));
      expect((await backlog.claim()).map(({ id, key }) => [id, key])).toEqual(labels.map((label) => [label, label]));
    });

    test('an id that is stored already adds nothing, and gives back what is stored', async () => {
      const { a, b } = await setUp();
      expect(statuses(await a.add(message('x', 'k'), dead('d'), message('x')))).toEqual(['stored', 'stored', 'exists']);
      const { added, overview } = await b.add(
        message('x', 'other', { payload: payloadOf('new'), claim: true }),
        message('d'),
      );
      expect(added).toMatchObject([
        { status: 'exists', isDead: false, entry: { id: 'x', key: 'k' } },
        { status: 'exists', isDead: true, entry: { id: 'd', key: undefined } },
      ]);
      expect(plain(added[0].entry.payload)).toEqual(payloadOf('x'));
      expect(overview).toMatchObject({ pending: 1, dead: 1, bytes: 6, hasClaims: false });
    });

    test('seq rises in the order of storing, and is not used again once the backlog has emptied', async () => {
      const { a, b } = await setUp();
      const [x, y] = (await a.add(message('x'), message('y'))).added;
      await a.drop({ id: 'x' });
      await a.drop({ id: 'y' });
      const [again] = (await b.add(message('y'))).added;
      expect(y.seq).toBeGreaterThan(x.seq);
      expect(again.seq).toBeGreaterThan(y.seq);
    });

    test('maxEntries counts the dead too, evicts nothing, and still knows a stored id', async () => {
      const { a } = await setUp();
      const add = [dead('d'), message('x'), message('y'), message('x')];
      expect(statuses(await a.commit({ add, terms: { maxEntries: 2 } }))).toEqual([
        'stored',
        'stored',
        'full',
        'exists',
      ]);
      expect(ids((await a.list()).entries)).toEqual(['x', 'd']);
    });

    test('maxBytes may be met exactly, and a small entry fits behind one that did not', async () => {
      const { a } = await setUp();
      const receipt = await a.commit({
        add: ['xx', 'long', 'yy', 'z'].map((id) => message(id)),
        terms: { maxBytes: 8 },
      });
      expect(statuses(receipt)).toEqual(['stored', 'full', 'stored', 'full']);
      expect(receipt.overview.bytes).toBe(8);
    });

    test('an entry can be stored with what came of its first attempt', async () => {
      const { a, clock } = await setUp();
      const { overview } = await a.add(message('x', undefined, { failedAttempt: failedAttempt(500) }), dead('d'));
      expect(overview).toMatchObject({ pending: 1, dead: 1, ready: 0, nextDueIn: 500 });
      expect(await a.get('d')).toMatchObject({ state: 'dead', attempts: 1, lastError: 'HTTP 500' });
      clock.advance(500);
      expect(await a.claim()).toMatchObject([{ id: 'x', history: { attempts: 1, streak: 1, sinceFailure: 500 } }]);
    });

    test('the store tells which of several ids it holds, pending or dead, in this backlog alone', async () => {
      const { a, b, named } = await setUp();
      expect(await b.storage.storedAmong(['x'])).toEqual([]);
      await a.add(message('x'), message('unasked'), dead('d'));
      await named('other').add(message('elsewhere'));
      expect(await b.storage.storedAmong(['x', 'unknown', 'elsewhere', 'd'])).toEqual(['x', 'd']);
    });

    test('an addition is claimed only if no other of its key is stored, whoever has the lease', async () => {
      const { a, b } = await setUp();
      await b.claim(0);
      const claiming = (id, key) => message(id, key, { claim: true });
      const add = [claiming('k1', 'k'), claiming('k2', 'k'), dead('d1', 'd'), claiming('d2', 'd'), claiming('x')];
      expect(statuses(await a.add(...add))).toEqual(['claimed', 'stored', 'stored', 'stored', 'claimed']);
      expect(await b.claim()).toEqual([]);
    });

    test('a batch that fails leaves nothing of itself', async () => {
      const { a } = await setUp();
      const [x] = (await a.add(message('x', 'k', { claim: true }))).added;
      const unfit = message('z', undefined, { payload: { format: 'unknown', bytes: Uint8Array.of(1) } });
      await expect(
        a.commit({ settle: [{ seq: x.seq, result: 'remove' }], add: [message('y'), unfit] }),
      ).rejects.toThrow();
      expect(ids((await a.list()).entries)).toEqual(['x']);
      expect(await a.overview()).toMatchObject({ pending: 1, bytes: 3, hasClaims: true });
    });

    test('backlogs with other names share no entry, key, limit, lease or backoff', async () => {
      const { a, b, named, clock } = await setUp();
      const other = named('Events');
      await a.add(message('x', 'k'), dead('d'), message('later', undefined, { failedAttempt: failedAttempt(60_000) }));
      await b.claim();
      clock.advance(CLAIM_FOR - 1);
      const receipt = await other.commit({
        add: [message('x', 'k')],
        wake: true,
        replay: { claim: 9, order: 'least-tried' },
        terms: { maxEntries: 1, expireAfter: 1 },
      });
      expect(receipt).toMatchObject({ expired: [], claimed: [{ id: 'x' }], overview: { pending: 1, dead: 0 } });
      clock.advance(1);
      expect((await other.commit()).abandoned).toEqual([]);
      expect([await other.get('d'), await other.drop({ dead: 9 }), ids((await other.list()).entries)]).toEqual([
        undefined,
        0,
        ['x'],
      ]);
      expect(await a.overview()).toMatchObject({ pending: 2, dead: 1, nextDueIn: 60_000 - CLAIM_FOR });
    });
  });

  describe('claiming', () => {
    test('a claim brings the whole entry, and is not given out twice', async () => {
      const { a } = await setUp();
      const [{ seq }] = (await a.add(message('x'), message('y'))).added;
      const { claimed, overview } = await a.commit({ replay: { claim: 1, order: 'oldest' } });
      expect(claimed.map((entry) => ({ ...entry, payload: plain(entry.payload) }))).toStrictEqual([
        { ...message('x'), seq, partition: '', queuedAt: 1_800_000_000_000, payloadKind: 'value', history: NO_HISTORY },
      ]);
      expect(overview).toMatchObject({ pending: 2, ready: 1, hasClaims: true, lease: 'ours' });
      expect(ids(await a.claim())).toEqual(['y']);
      expect(await a.claim(9, 'least-tried')).toEqual([]);
    });

    test.each([
      ['oldest', ['old', 'new', 'twice', 'once-due']],
      ['newest', ['new', 'old', 'twice', 'once-due']],
      ['least-tried', ['old', 'new', 'once-due', 'once-waiting', 'twice']],
    ])('the order "%s" takes %j, and nothing dead or behind another of its key', async (order, expected) => {
      const { a, clock } = await setUp();
      await a.add(message('twice', 'k', { failedAttempt: failedAttempt(0) }));
      await a.settle((await a.claim())[0], failedAttempt(20));
      await a.add(
        message('once-due', undefined, { failedAttempt: failedAttempt(30) }),
        message('once-waiting', undefined, { failedAttempt: failedAttempt(900) }),
        message('old'),
        message('new'),
        dead('dead'),
        message('behind', 'k'),
      );
      clock.advance(30);
      const first = await a.claim(1, order);
      expect(ids([...first, ...(await a.claim(9, order))])).toEqual(expected);
      expect(first).toHaveLength(1);
    });

    test("a key's entries come one at a time, and the next in the very batch that removes the one before", async () => {
      const { a } = await setUp();
      await a.add(message('k1', 'k'), message('k2', 'k'), message('j1', 'j'), message('k3', 'k'));
      const [k1, ...rest] = await a.claim();
      expect(ids([k1, ...rest])).toEqual(['k1', 'j1']);
      const { claimed } = await a.commit({
        settle: [{ seq: k1.seq, result: 'remove' }],
        replay: { claim: 9, order: 'oldest' },
      });
      expect(ids(claimed)).toEqual(['k2']);
      expect((await a.settle(claimed[0], failedAttempt(100))).overview).toMatchObject({
        pending: 3,
        ready: 0,
        nextDueIn: 100,
      });
    });

    test('a batch settles before it adds, and adds before it claims', async () => {
      const { a } = await setUp();
      const [{ seq }] = (await a.add(message('x', 'k', { claim: true }))).added;
      const receipt = await a.commit({
        settle: [{ seq, result: 'remove' }],
        add: [message('x', 'k', { claim: true }), message('y')],
        replay: { claim: 9, order: 'oldest' },
        terms: { maxEntries: 2 },
      });
      expect([statuses(receipt), ids(receipt.claimed)]).toEqual([['claimed', 'stored'], ['y']]);
    });

    test('ready counts no further than the lookahead', async () => {
      const { a } = await setUp();
      const { overview } = await a.add(...range(READY_LOOKAHEAD + 5).map((n) => message(`e${n}`)));
      expect(overview).toMatchObject({ pending: READY_LOOKAHEAD + 5, ready: READY_LOOKAHEAD });
    });

    test('after a large claim, ready counts twice as far as that', async () => {
      const { a } = await setUp();
      await a.add(...range(4 * READY_LOOKAHEAD).map((n) => message(`e${n}`)));
      const { overview } = await a.commit({ replay: { claim: READY_LOOKAHEAD, order: 'oldest' } });
      expect(overview.ready).toBe(2 * READY_LOOKAHEAD);
    });

    test("the lease is one owner's until it runs out, and each batch that asks for it renews it", async () => {
      const { a, b, clock } = await setUp();
      const ask = (owner) => owner.commit({ replay: { claim: 1, order: 'oldest' } });
      await a.add(message('x'));
      await a.claim(0);
      clock.advance(1_000);
      await a.claim(0);
      clock.advance(CLAIM_FOR - 1);
      expect((await b.overview()).lease).toBe('theirs');
      expect(await ask(b)).toMatchObject({ claimed: [], overview: { lease: 'theirs', ready: 1 } });
      clock.advance(1);
      expect((await b.overview()).lease).toBe('free');
      expect(await ask(b)).toMatchObject({ claimed: [{ id: 'x' }], overview: { lease: 'ours' } });
      expect((await ask(a)).overview.lease).toBe('theirs');
    });

    test('an owner that frees the lease keeps its claims', async () => {
      const { a, b } = await setUp();
      await a.add(message('x'), message('y'));
      await a.claim(1);
      expect(await a.overview()).toMatchObject({ lease: 'free', hasClaims: true });
      expect(ids(await b.claim())).toEqual(['y']);
    });
  });

  describe('settling', () => {
    test('a removed entry is gone with its bytes', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x'));
      clock.advance(40);
      await a.add(message('yy'));
      const { overview } = await a.settle((await a.claim(1))[0], 'remove');
      expect(overview).toMatchObject({ pending: 1, bytes: 4, oldestAge: 0, hasClaims: false });
      expect(await a.get('x')).toBeUndefined();
    });

    test('a released entry keeps its history and its place', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x'), message('y'));
      const [x] = await a.claim(1);
      clock.advance(100);
      await a.settle(x, 'release');
      expect(await a.claim()).toMatchObject([{ id: 'x', history: NO_HISTORY }, { id: 'y' }]);
    });

    test('an entry that was set back is due after exactly its delay, rounded up', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x'), message('y', undefined, { failedAttempt: failedAttempt(900) }));
      await a.settle((await a.claim())[0], failedAttempt(499.5));
      clock.advance(499);
      expect(await a.commit({ replay: { claim: 9, order: 'oldest' } })).toMatchObject({
        claimed: [],
        overview: { ready: 0, nextDueIn: 1 },
      });
      clock.advance(1);
      expect(await a.overview()).toMatchObject({ ready: 1, nextDueIn: 400, oldestAge: 500 });
    });

    test('the history has the last failure, and the time of the first own failure', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x'));
      const histories = [];
      for (const failure of [
        { streak: 1 },
        { streak: 2, ownFailures: 1 },
        { streak: 1, ownFailures: 2, error: 'last' },
      ]) {
        await a.settle((await a.claim())[0], failedAttempt(0, failure));
        clock.advance(100);
        const [entry] = await a.claim();
        histories.push(entry.history);
        await a.settle(entry, 'release');
      }
      expect(histories.at(-1).lastError).toBe('last');
      expect(histories).toMatchObject([
        {
          attempts: 1,
          streak: 1,
          ownFailures: 0,
          sinceFailure: 100,
          sinceFirstOwnFailure: undefined,
          isOvertaken: false,
        },
        { attempts: 2, streak: 2, ownFailures: 1, sinceFailure: 100, sinceFirstOwnFailure: 100, isOvertaken: false },
        { attempts: 3, streak: 1, ownFailures: 2, sinceFailure: 100, sinceFirstOwnFailure: 200, isOvertaken: false },
      ]);
      expect(await a.get('x')).toMatchObject({ attempts: 3, lastError: 'last', age: 300 });
    });

    test("an entry is overtaken only by a delivery, anyone's, after its last failure", async () => {
      const { a, b, clock } = await setUp();
      await a.add(message('x'), message('untried'));
      const [x] = await a.claim(1);
      await a.commit({ delivered: true, settle: [{ seq: x.seq, result: failedAttempt(0) }] });
      clock.advance(10);
      const [before] = await a.claim(1);
      await a.settle(before, 'release');
      await b.commit({ delivered: true });
      expect(before).toMatchObject({ id: 'x', history: { isOvertaken: false } });
      expect((await a.claim()).map(({ history }) => history.isOvertaken)).toEqual([true, false]);
    });

    test("a settlement that is repeated, or not the owner's, does nothing", async () => {
      const { a, b } = await setUp();
      await a.add(message('x'));
      const [x] = await a.claim();
      for (const result of ['remove', 'release', failedAttempt('dead')]) await b.settle(x, result);
      expect(await b.overview()).toMatchObject({ pending: 1, hasClaims: true });
      const twice = { seq: x.seq, result: failedAttempt(100) };
      await a.commit({ settle: [twice, twice] });
      await a.settle(x, 'remove');
      await a.settle({ seq: x.seq + 1 }, 'remove');
      expect(await a.get('x')).toMatchObject({ state: 'pending', attempts: 1 });
    });

    test('a wake makes what is backing off due, behind what was due already, and leaves the dead', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x', undefined, { failedAttempt: failedAttempt(9_000) }), message('y'), dead('d'));
      clock.advance(10);
      const { claimed, overview } = await a.commit({ wake: true, replay: { claim: 9, order: 'oldest' } });
      expect(claimed).toMatchObject([{ id: 'y' }, { id: 'x', history: { attempts: 1 } }]);
      expect(overview).toMatchObject({ nextDueIn: undefined, dead: 1 });
    });

    test('a wake takes one sweep of entries, the soonest first, so that no commit grows with the backlog', async () => {
      const { a } = await setUp();
      await a.add(message('last', undefined, { failedAttempt: failedAttempt(9_000) }));
      await a.add(
        ...range(SWEEP_SIZE).map((n) => message(`e${n}`, undefined, { failedAttempt: failedAttempt(5_000) })),
      );
      expect((await a.commit({ wake: true })).overview.nextDueIn).toBe(9_000);
    });

    test('a dead entry holds its key', async () => {
      const { a } = await setUp();
      await a.add(message('k1', 'k'), message('k2', 'k'));
      const { overview } = await a.settle((await a.claim())[0], failedAttempt('dead'));
      expect(overview).toMatchObject({
        pending: 1,
        dead: 1,
        bytes: 8,
        ready: 0,
        nextDueIn: undefined,
        hasClaims: false,
      });
      expect(await a.claim(9, 'least-tried')).toEqual([]);
    });

    test('without deadHoldsKey an entry loses its key as it dies, and its removal then frees nothing', async () => {
      const { a } = await setUp();
      const terms = { deadHoldsKey: false };
      await a.commit({ add: [dead('k0', 'k'), message('k1', 'k'), message('k2', 'k'), message('k3', 'k')], terms });
      await a.settle((await a.claim())[0], failedAttempt('dead'), terms);
      expect(await a.get('k1')).toMatchObject({ state: 'dead', key: undefined });
      await a.drop({ id: 'k0' });
      await a.retry({ id: 'k1' });
      expect(ids(await a.claim())).toEqual(['k1', 'k2']);
    });
  });

  describe('claims that run out', () => {
    test('they go to the next writer, whose predecessor can then neither renew nor settle them', async () => {
      const { a, b, clock } = await setUp();
      await a.add(message('k1', 'k'), message('k2', 'k'));
      const [{ seq }] = await a.claim();
      clock.advance(CLAIM_FOR - 1);
      expect((await b.commit()).abandoned).toEqual([]);
      clock.advance(1);
      const takeover = await b.commit({ replay: { claim: 9, order: 'least-tried' } });
      expect(takeover).toMatchObject({ claimed: [], abandoned: [{ seq, id: 'k1', key: 'k', history: NO_HISTORY }] });

      expect(await a.commit({ renew: [seq] })).toMatchObject({ lost: [seq], abandoned: [] });
      expect((await a.settle({ seq }, 'remove')).overview).toMatchObject({ pending: 2, ready: 0 });
      await b.settle({ seq }, failedAttempt(0));
      expect(ids(await b.claim())).toEqual(['k1']);
    });

    test('only those renewed last longer, and an owner is given its own forgotten ones', async () => {
      const { a, clock } = await setUp();
      await a.add(message('kept'), message('forgotten'));
      const [kept] = await a.claim();
      clock.advance(1_000);
      expect((await a.commit({ renew: [kept.seq] })).lost).toEqual([]);
      clock.advance(CLAIM_FOR - 1);
      expect(ids((await a.commit()).abandoned)).toEqual(['forgotten']);
      clock.advance(1);
      expect(ids((await a.commit()).abandoned)).toEqual(['kept']);
    });

    test('one that nobody has taken over can still be renewed or settled', async () => {
      const { a, clock } = await setUp();
      await a.add(message('x'), message('y'));
      const [x, y] = await a.claim();
      clock.advance(10 * CLAIM_FOR);
      const receipt = await a.commit({ settle: [{ seq: x.seq, result: 'remove' }], renew: [x.seq, y.seq] });
      expect(receipt).toMatchObject({ lost: [x.seq], abandoned: [], overview: { pending: 1 } });
    });

    test('one batch takes over no more than a sweep', async () => {
      const { a, b, clock } = await setUp();
      await a.add(...range(SWEEP_SIZE + 1).map((n) => message(`e${n}`, undefined, { claim: true })));
      clock.advance(CLAIM_FOR);
      expect([(await b.commit()).abandoned.length, (await b.commit()).abandoned.length]).toEqual([SWEEP_SIZE, 1]);
    });
  });

  describe('expiry', () => {
    test('unclaimed entries die at exactly expireAfter, once, and before they can be claimed', async () => {
      const { a, clock } = await setUp();
      const terms = { expireAfter: 1_000 };
      await a.add(message('k1', 'k', { claim: true }), message('k2', 'k'), message('x'), dead('d'));
      clock.advance(999);
      expect((await a.commit({ add: [message('young')], terms })).expired).toEqual([]);
      clock.advance(1);
      const { expired, claimed, overview } = await a.commit({ replay: { claim: 9, order: 'oldest' }, terms });
      const died = { revision: expect.any(Number), state: 'dead', age: 1_000, attempts: 0, lastError: 'expired' };
      expect(expired).toEqual([
        { id: 'k2', key: 'k', bytes: 4, ...died },
        { id: 'x', key: undefined, bytes: 3, ...died },
      ]);
      expect([ids(claimed), overview.pending, overview.dead]).toEqual([['young'], 2, 3]);
      expect((await a.commit({ terms })).expired).toEqual([]);
      expect(await a.get('x')).toMatchObject(died);
    });

    test.each([
      [true, []],
      [false, ['k3']],
    ])('with deadHoldsKey %s, expired entries of a key let %j go', async (deadHoldsKey, expected) => {
      const { a, clock } = await setUp();
      await a.add(message('k1', 'k'), message('k2', 'k'));
      clock.advance(1_000);
      const replay = { claim: 9, order: 'oldest' };
      const receipt = await a.commit({
        add: [message('k3', 'k'), message('k4', 'k')],
        replay,
        terms: { expireAfter: 1_000, deadHoldsKey },
      });
      expect(receipt.expired.map(({ key }) => key)).toEqual(['k', 'k']);
      expect(ids(receipt.claimed)).toEqual(expected);
    });

    test('a batch that expires a whole sweep claims nothing, since more may be too old', async () => {
      const { a, clock } = await setUp();
      await a.add(...range(SWEEP_SIZE + 1).map((n) => message(`e${n}`)));
      clock.advance(1_000);
      const batch = { replay: { claim: 9, order: 'oldest' }, terms: { expireAfter: 1_000 } };
      const { expired, claimed } = await a.commit(batch);
      expect([expired.length, claimed]).toEqual([SWEEP_SIZE, []]);
      expect(ids((await a.commit(batch)).expired)).toEqual([`e${SWEEP_SIZE}`]);
    });
  });

  describe('what a person does', () => {
    test('a listing has the pending and then the dead, oldest first, in pages that end exactly', async () => {
      const { a, clock } = await setUp();
      await a.add(dead('retried'), dead('d1'), message('p1'), message('p2', 'k', { claim: true }));
      clock.advance(5);
      await a.add(dead('d2'), message('p3', 'k'));
      clock.advance(5);
      await a.retry({ id: 'retried' });
      const pages = async (query) => {
        const { entries, next } = await a.list(query);
        return [ids(entries), ...(next ? await pages({ ...query, after: next }) : [])];
      };
      expect(await pages({ limit: 3 })).toEqual([
        ['p1', 'p2', 'p3'],
        ['retried', 'd1', 'd2'],
      ]);
      expect(await pages({ limit: 2, state: 'pending' })).toEqual([
        ['p1', 'p2'],
        ['p3', 'retried'],
      ]);
      expect(await pages({ limit: 1, state: 'dead' })).toEqual([['d1'], ['d2']]);
      expect((await a.list({ state: 'dead' })).entries[0]).toEqual({
        revision: expect.any(Number),
        cause: 'HTTP 500',
        id: 'd1',
        key: undefined,
        state: 'dead',
        bytes: 4,
        age: 10,
        attempts: 1,
        lastError: 'HTTP 500',
        isBlocked: false,
        deniedWith: undefined,
      });
    });

    test('a position is three whole numbers, outlives its entry, and never widens the state asked for', async () => {
      const { a } = await setUp();
      await a.add(message('x'), message('y'), dead('d'));
      const { next } = await a.list({ limit: 1 });
      expect(next.map((part) => Number.isSafeInteger(part) && part >= 0 && part < 1e15)).toEqual([true, true, true]);
      await a.drop({ id: 'x' });
      expect(ids((await a.list({ after: next })).entries)).toEqual(['y', 'd']);
      expect(ids((await a.list({ after: next, state: 'dead' })).entries)).toEqual(['d']);
    });

    test('a retried entry starts afresh, dead or backing off, in its old place in its key', async () => {
      const { a, clock } = await setUp();
      const failure = { streak: 4, ownFailures: 9 };
      await a.add(
        message('k1', 'k', { failedAttempt: failedAttempt('dead', failure) }),
        message('k2', 'k'),
        message('x', undefined, { failedAttempt: failedAttempt(9_000, failure) }),
      );
      clock.advance(100);
      for (const id of ['k1', 'k2', 'x']) expect(await a.retry({ id })).toBe(1);
      expect(await a.overview()).toMatchObject({ pending: 3, dead: 0, oldestAge: 0, ready: 2 });
      expect((await a.claim()).map(({ id, history }) => [id, history])).toEqual([
        ['k1', { ...NO_HISTORY, lastError: 'HTTP 500' }],
        ['x', { ...NO_HISTORY, lastError: 'HTTP 500' }],
      ]);
    });

    test.each(['retry', 'drop'])('%s takes so many of the oldest dead, and never a claimed entry', async (action) => {
      const { a } = await setUp();
      await a.add(message('busy', undefined, { claim: true }), message('x'), dead('d1'), dead('d2'), dead('d3'));
      expect(await a[action]({ id: 'busy' })).toBe(0);
      expect(await a[action]({ dead: 2 })).toBe(2);
      expect(ids((await a.list({ state: 'dead' })).entries)).toEqual(['d3']);
      expect(await a[action]({ dead: 2 })).toBe(1);
      const left = action === 'retry' ? { pending: 5, bytes: 21 } : { pending: 2, bytes: 9 };
      expect(await a.overview()).toMatchObject({ dead: 0, hasClaims: true, ...left });
    });

    test('text that looks like the syntax of an array crosses unchanged', async () => {
      const { a } = await setUp();
      const texts = ['NULL', '{a,b}', '"', '\\', '\\"', ' x ', "'", '$&'];
      await a.add(...texts.map((text) => message(text, text)));
      expect((await a.claim()).map(({ id, key }) => [id, key])).toEqual(texts.map((text) => [text, text]));
    });

    test('a claim that has run out stops neither a drop nor a retry, though no commit has taken it over', async () => {
      const { a, b, clock } = await setUp();
      await a.add(message('x', 'k'), message('next', 'k'), message('y'));
      await a.claim();
      clock.advance(CLAIM_FOR - 1);
      expect([await b.drop({ id: 'x' }), await b.retry({ id: 'y' })]).toEqual([0, 0]);
      clock.advance(1);
      expect([await b.drop({ id: 'x' }), await b.retry({ id: 'y' })]).toEqual([1, 1]);
      expect(ids(await b.claim())).toEqual(['next', 'y']);
    });

    test("dropping a key's first entries frees the next, and dropping a later one frees none", async () => {
      const { a } = await setUp();
      await a.add(dead('k1', 'k'), dead('k2', 'k'), message('k3', 'k'), message('k4', 'k'), message('k5', 'k'));
      await a.drop({ id: 'k3' });
      expect(await a.claim()).toEqual([]);
      await a.drop({ dead: 9 });
      expect(ids(await a.claim())).toEqual(['k4']);
    });
  });

  describe('results', () => {
    const kept = (id) => ({ id, partition: '', attempts: 1, queuedAt: 0, status: 200, result: JSON.stringify('\0') });
    const found = async ({ storage }, ...wanted) => {
      const results = await Promise.all(wanted.map((id) => storage.result(id)));
      return wanted.filter((_, index) => results[index]?.value === '\0');
    };

    test('past the most that are kept, the oldest go', async () => {
      const { a } = await setUp();
      const terms = { keepResults: 1_000, maxResults: 3 };
      for (const batch of [['x', 'y', 'y'], ['z'], ['w']]) await a.commit({ results: batch.map(kept), terms });
      expect(await found(a, 'x', 'y', 'z', 'w')).toEqual(['y', 'z', 'w']);
    });

    test('those that have run out make an idle backlog active, until a commit has deleted them', async () => {
      const { a, clock, active } = await setUp();
      await a.commit({ results: [kept('x')], terms: { keepResults: 1_000, maxResults: 9 } });
      await a.commit({ results: [kept('y')], terms: { keepResults: 1e9, maxResults: 9 } });
      expect(await active()).toEqual([]);
      clock.advance(61_000);
      expect(await active()).toEqual(['events']);
      await a.commit();
      expect([await active(), await found(a, 'x', 'y')]).toEqual([[], ['y']]);
    });
  });

  test('listings, causes, retry and drop are narrowed by key, partition and cause', async () => {
    const { a, clock } = await setUp();
    const died = (id, key, partition, cause) =>
      message(id, key, { partition, failedAttempt: failedAttempt('dead', { cause }) });
    await a.add(died('p1', 'k', 'p', 'A'), died('p2', 'j', 'p', 'B'), died('q1', 'k', 'q', 'A'));
    await a.add(message('q2', 'k', { partition: 'q' }));
    clock.advance(5);
    const filters = [{ key: 'k' }, { partition: 'p' }, { cause: 'A' }, { key: 'k', partition: 'q', cause: 'A' }];
    const listed = await Promise.all(filters.map(async (filter) => ids((await a.list(filter)).entries).join()));
    expect(listed).toEqual(['q2,p1,q1', 'p1,p2', 'p1,q1', 'q1']);
    expect(await a.storage.causes({ key: 'k' })).toMatchObject([{ cause: 'A', count: 2 }]);
    expect([await a.drop({ dead: 9, cause: 'B' }), await a.retry({ dead: 9, partition: 'p' })]).toEqual([1, 1]);
    expect(await a.storage.partitions(9)).toEqual([
      { partition: 'q', pending: 1, dead: 1, scheduled: 0, paused: false, oldestAge: 5 },
      { partition: 'p', pending: 1, dead: 0, scheduled: 0, paused: false, oldestAge: 0 },
    ]);
  });

  describe('two connections at once', () => {
    /** Runs `race` for both owners together, many times, and gives each round's two results. */
    async function rounds({ a, b }, race) {
      await Promise.all([a.commit(), b.commit()]);
      const results = [];
      for (const round of range(25)) results.push(await Promise.all([race(a, round, 'a'), race(b, round, 'b')]));
      return results;
    }
    const outcomes = (results) => new Set(results.map((pair) => pair.toSorted().join()));

    test('the first writes to an empty database both count', async () => {
      const { a, b } = await setUp();
      await Promise.all([a.add(message('x')), b.add(message('y'))]);
      expect(await a.overview()).toMatchObject({ pending: 2, bytes: 6 });
    });

    test('one id is stored once', async () => {
      const results = await rounds(await setUp(), async (owner, n) => statuses(await owner.add(message(`e${n}`))));
      expect(outcomes(results)).toEqual(new Set(['exists,stored']));
    });

    test("only one of a key's first two entries is claimed, and it is the earlier", async () => {
      const results = await rounds(
        await setUp(),
        async (owner, n, name) => (await owner.add(message(name + n, `k${n}`, { claim: true }))).added[0],
      );
      const inOrder = results.map((pair) =>
        pair
          .toSorted((x, y) => x.seq - y.seq)
          .map(({ status }) => status)
          .join(),
      );
      expect(new Set(inOrder)).toEqual(new Set(['claimed,stored']));
    });

    test('the last place goes to one', async () => {
      const results = await rounds(await setUp(), async (owner, n, name) =>
        statuses(await owner.commit({ add: [message(name + n)], terms: { maxEntries: n + 1 } })),
      );
      expect(outcomes(results)).toEqual(new Set(['full,stored']));
    });

    test('a lease and a claim that have run out go to one', async () => {
      const { a, b, clock } = await setUp();
      await Promise.all([a.add(message('x', undefined, { claim: true })), b.commit()]);
      for (const _ of range(25)) {
        clock.advance(CLAIM_FOR);
        const receipts = await Promise.all(
          [a, b].map((owner) => owner.commit({ replay: { claim: 1, order: 'oldest' } })),
        );
        expect(receipts.map(({ overview }) => overview.lease).sort()).toEqual(['ours', 'theirs']);
        expect(receipts.flatMap(({ abandoned }) => ids(abandoned))).toEqual(['x']);
      }
    });

    test('an entry added while the one before it is removed is not left waiting for it', async () => {
      const { a, b } = await setUp();
      await Promise.all([a.add(message('e0', 'k')), b.commit()]);
      for (const n of range(25)) {
        const claimed = await a.claim();
        expect(ids(claimed)).toEqual([`e${n}`]);
        await Promise.all([a.settle(claimed[0], 'remove'), b.add(message(`e${n + 1}`, 'k'))]);
      }
    });

    test('an entry is either dropped or claimed', async () => {
      const { a, b } = await setUp();
      await b.commit();
      for (const n of range(25)) {
        await a.add(message(`e${n}`));
        const [claimed, dropped] = await Promise.all([a.claim(), b.drop({ id: `e${n}` })]);
        expect(claimed.length + dropped).toBe(1);
      }
    });
  });
}
