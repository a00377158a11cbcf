// A full disk refuses new entries, and never stops the replay, `retry` or `drop`.
import { execFile, spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchFile } from '../support/scratch.js';

/** In namespaces of its own, a process needs no privilege to mount a disk, which is gone when the process ends. */
const UNSHARE = ['--user', '--map-root-user', '--mount'];
const canMount = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'tmpfs', '/tmp']).status === 0;

/** Runs a script with the exports of `small-disk.mjs` on a disk of 8 MiB, and gives what it returns. */
async function onSmallDisk(script) {
  const disk = dirname(scratchFile());
  const source = `
    import * as tools from ${JSON.stringify(new URL('small-disk.mjs', import.meta.url).href)};
    const { open, fill, fillWithEntries, replay, failure, secretsOnDisk } = tools;
    console.log(JSON.stringify(await (async () => { ${script} })()));
    process.exit();`;
  const shell = ['sh', '-c', 'mount -t tmpfs -o size=8m tmpfs "$DISK" && exec "$@"', 'sh'];
  const command = [...UNSHARE, ...shell, process.execPath, '--input-type=module', '--eval', source];
  const env = { ...process.env, DISK: disk, TMPDIR: disk };
  return JSON.parse((await promisify(execFile)('unshare', command, { env, timeout: 55_000 })).stdout);
}

const onLinux = test.runIf(canMount);

const SHAPES = [
  ['small entries in 20 partitions', '{ bytes: 200, partitions: 20 }'],
  ['a partition and a key for each entry', '{ bytes: 20, partitions: Infinity }'],
  ['long names', '{ bytes: 20, partitions: Infinity, nameLength: 500 }'],
  ['large entries', '{ bytes: 100_000, partitions: 1, batch: 1 }'],
];

onLinux.each(SHAPES)('with %s, all can fail, die, be retried and be delivered', async (_, shape) => {
  const { stored, ...counts } = await onSmallDisk(`
    const store = open();
    const stored = await fillWithEntries(store, ${shape});
    fill();
    const failed = await replay(store, failure(1_000));
    store.advance(1_000);
    const died = await replay(store, failure('dead'));
    let retried = 0;
    for (let count; (count = await store.retry({ dead: 1_000 })); fill()) retried += count;
    return { stored, failed, died, retried, delivered: await replay(store, 'remove') };`);
  expect(stored).toBeGreaterThan(40);
  expect(counts).toEqual({ failed: stored, died: stored, retried: stored, delivered: stored });
});

onLinux.each(SHAPES.slice(2))(
  'with %s, the dead are dropped and erased after a restart on a full disk',
  async (_, shape) => {
    const { stored, dropped, secrets } = await onSmallDisk(`
    const first = open();
    const stored = await fillWithEntries(first, ${shape});
    await replay(first, failure('dead'));
    await first.close();
    fill();
    const store = open();
    let dropped = 0;
    for (let count; (count = await store.drop({ dead: 1_000 })); fill()) dropped += count;
    await store.close();
    return { stored, dropped, secrets: secretsOnDisk() };`);
    expect(stored).toBeGreaterThan(40);
    expect({ dropped, secrets }).toEqual({ dropped: stored, secrets: [] });
  },
);

onLinux('two connections replay a file on a disk that another program keeps full', async () => {
  const { stored, delivered } = await onSmallDisk(`
    const [a, b] = [open('a'), open('b')];
    const stored = await fillWithEntries(a, { bytes: 200, partitions: 20 });
    setInterval(fill, 5);
    const counts = await Promise.all([a, b].map((store) => replay(store, 'remove', 100)));
    return { stored, delivered: counts[0] + counts[1] };`);
  expect(delivered).toBe(stored);
});

onLinux('a batch that is larger than the disk is refused, and takes no room from the next', async () => {
  const counts = await onSmallDisk(`
    const store = open();
    const refused = await fillWithEntries(store, { bytes: 1_000_000, partitions: 1, batch: 20 });
    return [refused, await fillWithEntries(store, { bytes: 1_000_000, partitions: 1, batch: 1 })];`);
  expect(counts[0]).toBe(0);
  expect(counts[1]).toBeGreaterThanOrEqual(2);
});

onLinux('a file that filled the disk takes new entries once the old ones are gone', async () => {
  const [first, second] = await onSmallDisk(`
    const store = open();
    const first = await fillWithEntries(store, { bytes: 200, partitions: 20 });
    await replay(store, failure('dead'));
    while (await store.drop({ dead: 1_000 }));
    return [first, await fillWithEntries(store, { bytes: 200, partitions: 20 })];`);
  expect(second).toBeGreaterThan(0.9 * first);
});

onLinux("the documents of circuits leave the replay's room alone", async () => {
  const { stored, delivered } = await onSmallDisk(`
    const store = open();
    const stored = await fillWithEntries(store, { bytes: 200, partitions: 20 });
    const next = { version: '1', document: 'x'.repeat(20_000) };
    for (let n = 0; n < 500; n++) await store.circuits.compareAndSet([{ name: 'c' + n, next }]).catch(() => {});
    return { stored, delivered: await replay(store, 'remove') };`);
  expect(delivered).toBe(stored);
});
