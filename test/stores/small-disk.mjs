// What the scripts of `sqlite-full-disk.test.ts` use. They run in a process whose small disk is at $DISK.
import { createHash } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { Channel } from '../../dist/stores/sqlite/channel.js';
import { fleetStorage, storeOn } from '../../dist/stores/sqlite/store.js';

const disk = process.env.DISK;
const partitions = new Set();
let now = 1_800_000_000_000;
let sent = 0;

export function open(name = 'a') {
  const channel = new Channel(`${disk}/backlog.db`, () => now);
  const storage = storeOn(channel, { now: () => now }).backlog('events');
  const limits = { maxEntries: 1e6, maxBytes: 1e9, keepResults: 60_000, maxResults: 1e6 };
  const terms = { owner: name.repeat(36), claimFor: 6_000, deadHoldsKey: true, ...limits };
  return {
    ...storage,
    commit: (batch) => storage.commit({ terms, ...batch }),
    circuits: fleetStorage(channel),
    advance: (ms) => (now += ms),
    close: () => channel.close(),
  };
}

/** Takes the disk's last byte, as another program would. */
export function fill() {
  try {
    for (;;) appendFileSync(`${disk}/other`, Buffer.alloc(65_536));
  } catch (error) {
    if (error.code !== 'ENOSPC') throw error;
  }
}

/** Adds entries until a batch is refused, and gives their number. Their names are scattered over the indexes. */
export async function fillWithEntries(store, { bytes, partitions: count, nameLength = 36, batch = 50 }) {
  const name = (n) => createHash('md5').update(String(n)).digest('hex').padEnd(nameLength, '-');
  const payload = { format: 'bytes', bytes: Buffer.alloc(bytes, 'SECRET') };
  for (let stored = 0; ; stored += batch) {
    const add = Array.from({ length: batch }, () => {
      const n = sent++;
      return { id: name(n), key: name(n), partition: name(n % count), payload };
    });
    try {
      await store.commit({ add });
    } catch (error) {
      if (error.code === 'SQLITE_FULL') return stored;
      throw error;
    }
    for (const { partition } of add) partitions.add(partition);
  }
}

/** A failure with the longest texts. */
export function failure(next) {
  const texts = { error: 'é'.repeat(500), cause: 'é'.repeat(100), answer: 'SECRET'.repeat(170) };
  return { next, failure: { ...texts, kind: 'failed', status: 500, streak: 1, ownFailures: 1 } };
}

/** Claims every entry that is due and settles it with `result`, in batches. It gives their number. */
export async function replay(store, result, batch = 1_000) {
  const claim = Math.ceil(batch / partitions.size);
  let settled = 0;
  for (const names = [...partitions]; names.length > 0; ) {
    const requests = names.splice(0, batch).map((partition) => ({ partition, lease: 'take', claim, order: 'oldest' }));
    for (;;) {
      const { claimed } = await store.commit({ replay: requests });
      if (claimed.length === 0) break;
      const kept = ({ id, partition }) => ({ id, partition, attempts: 1, queuedAt: now, result: '1'.repeat(2_000) });
      const results = result === 'remove' ? claimed.map(kept) : [];
      await store.commit({ settle: claimed.map(({ seq }) => ({ seq, result })), results });
      settled += claimed.length;
    }
  }
  return settled;
}

export const secretsOnDisk = () =>
  readdirSync(disk).filter((name) => readFileSync(`${disk}/${name}`).includes('SECRET'));
