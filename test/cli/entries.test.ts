import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { adminOver, heldBacklog } from '../support/admin.js';
import { RECLOSER, runNode } from '../support/command.js';
import { webhooks } from '../support/entries.js';

const shellAt =
  (url) =>
  (...words) =>
    runNode([RECLOSER, 'backlog', ...words, '--admin', url]).ended;

/** The words of the drop that a command advised. */
const advisedDrop = ({ stderr }) =>
  /recloser backlog (drop .*)/
    .exec(stderr)[1]
    .match(/'[^']*'|\S+/g)
    .map((word) => word.replaceAll("'", ''));

test('the drop that a listing advises leaves later deaths and retried entries, and says so', async () => {
  const { url, kill, backlog, reaches } = await webhooks();
  const recloser = shellAt(url);
  for (const id of ['a', 'b', 'c']) await kill(id);
  await kill('other', { status: 400, customer: 'zenith' });

  expect((await recloser('causes')).stdout).toMatch(/^CAUSE.*\nHTTP 422 +3 +3@\d+\nHTTP 400 +1 /);
  expect((await recloser('partitions')).stdout).toMatch(/\nacme +0 +3 +- +0 +-\nzenith +0 +1 /);
  const listed = await recloser('list', '--latest', '--cause', 'HTTP 422');
  expect(listed.stdout).toMatch(/\nc +dead .* HTTP 422 +acme +{"event":"paid c"} .*refused.*\nb .*\na .*\n$/);
  const shown = await recloser('show', 'a');
  await kill('late');
  await backlog.retry('a');
  await reaches('a', 'dead');

  expect(await recloser(...advisedDrop(shown))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has changed'),
  });
  expect((await recloser(...advisedDrop(listed))).stdout).toMatch(/^Dropped 2 entries of webhooks.\nLeft alone: 1 /);
  expect((await backlog.list()).entries.map(({ id }) => id).sort()).toEqual(['a', 'late', 'other']);
});

test("show finds an entry by its 202's Location in any backlog, and follows it to its delivery", async () => {
  const backlog = heldBacklog();
  await backlog.queue('a', { path: '/events' });
  const unused = { store: backlog.store, names: ['invoices'] };
  const recloser = shellAt((await adminOver([backlog.circuit], { backlogs: [backlog], unused })).url);

  expect((await recloser('show', 'https://shop.test/.recloser/requests/a')).stdout).toMatch(
    /State +pending.*POST \/events/s,
  );
  const waiting = recloser('show', 'a', '--wait');
  backlog.circuit.release();
  expect((await waiting).stdout).toMatch(
    /State +delivered\nAttempts +1\nStatus +200\nBacklog +events\n.*Delivered +20/s,
  );
  expect(await recloser('show', 'b')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not mean that it was delivered'),
  });
});

test('show reports the delivery of an entry that leaves the store while the command runs', async () => {
  const backlog = heldBacklog();
  await backlog.queue('a', { path: '/events' });
  const { url } = await adminOver([backlog.circuit], { backlogs: [backlog] });
  // The entry has been found as pending when the command asks for its payload.
  const relay = createServer(async (request, response) => {
    if (request.url.startsWith('/api/backlogs/entry?')) {
      backlog.circuit.release();
      await expect.poll(async () => (await backlog.store.backlog('events').result('a')).state).toBe('delivered');
    }
    const answer = await fetch(new URL(request.url, url));
    response.writeHead(answer.status).end(await answer.text());
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());

  expect(await shellAt(`127.0.0.1:${relay.address().port}`)('show', 'a')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/State +delivered/),
  });
});

test('show says when an entry was retried, since its age counts from then', async () => {
  const { url, kill, backlog, reaches } = await webhooks();
  await kill('a');
  expect((await shellAt(url)('show', 'a')).stdout).not.toContain('Retried');

  await backlog.retry('a');
  await reaches('a', 'dead');
  expect((await shellAt(url)('show', 'a')).stdout).toMatch(/\nStored +20.*\nRetried +20/);
});

test('status advises a command that lists the dead entries of the same admin port', async () => {
  const { url, kill } = await webhooks();
  const status = () => runNode([RECLOSER, 'status', '--admin', url]).ended;
  expect((await status()).stderr).toBe('');

  await kill('a');
  const advised = /recloser (.*)/.exec((await status()).stderr)[1].split(' ');
  expect((await runNode([RECLOSER, ...advised]).ended).stdout).toMatch(/\na +dead /);
});

/** Runs a command in a terminal, which util-linux's `script` provides. */
function atTerminal(url, words) {
  const command = `"${process.execPath}" "${RECLOSER}" backlog ${words} --admin ${url}`;
  const child = spawn('script', ['-qec', command, '/dev/null'], { env: { ...process.env, CI: '' } });
  onTestFinished(() => void child.kill());
  let screen = '';
  child.stdout.on('data', (text) => (screen += text));
  return {
    shows: (pattern) => expect.poll(() => screen).toMatch(pattern),
    type: (line) => child.stdin.write(`${line}\n`),
    code: once(child, 'close').then(([code]) => code),
  };
}

test.runIf(process.platform === 'linux')(
  'at a terminal, a drop of all the dead asks, and takes only those',
  async () => {
    const { url, kill, backlog } = await webhooks();
    const ids = async () => (await backlog.list()).entries.map(({ id }) => id);
    for (const id of ['a', 'b']) await kill(id);

    const declined = atTerminal(url, 'drop --all-dead');
    await declined.shows(/HTTP 422 +2 .*Drop 2 dead entries of webhooks for good/s);
    declined.type('');
    expect(await declined.code).toBe(1);
    expect(await ids()).toEqual(['a', 'b']);

    const agreed = atTerminal(url, 'drop --all-dead');
    await agreed.shows(/Drop 2 dead entries/);
    await kill('late');
    agreed.type('y');
    expect(await agreed.code).toBe(0);
    expect(await ids()).toEqual(['late']);

    expect(await atTerminal(url, 'drop --all-dead --yes').code).toBe(0);
    expect(await ids()).toEqual([]);
  },
);

test('in a script, a drop of all the dead asks nothing', async () => {
  const { url, kill } = await webhooks();
  await kill('a');
  expect(await shellAt(url)('drop', '--all-dead')).toEqual({
    code: 0,
    stdout: 'Dropped 1 entry of webhooks.\n',
    stderr: '',
  });
});

test('an advised command names the admin port that was asked', async () => {
  const { url, kill } = await webhooks();
  await kill('a');
  expect(advisedDrop(await shellAt(url)('causes')).slice(-2)).toEqual(['--admin', url]);
});

test.runIf(process.platform === 'linux')('at a terminal, erase shows whose entries they are, and asks', async () => {
  const { url, kill, backlog } = await webhooks();
  await kill('a');
  for (const [answer, code, dead] of [
    ['', 1, 1],
    ['y', 0, 0],
  ]) {
    const terminal = atTerminal(url, 'erase --partition acme');
    await terminal.shows(/a +dead .*paid a.*Erase partition acme of webhooks for good/s);
    terminal.type(answer);
    expect([await terminal.code, (await backlog.stats()).dead]).toEqual([code, dead]);
  }
});

test('in a script, erase asks nothing, and refuses a selector that is missing or empty', async () => {
  const { url, kill } = await webhooks();
  const recloser = shellAt(url);
  await kill('a', { key: '42' });
  expect(await recloser('erase')).toMatchObject({ code: 1, stderr: 'error: give --partition, --key or both\n' });
  expect(await recloser('erase', '--partition', '', '--key', '42')).toMatchObject({ code: 1 });
  expect(await recloser('erase', '--partition', 'acme', '--key', '42')).toEqual({
    code: 0,
    stdout: 'Erased key 42 of partition acme of webhooks: 1 entry, and any results.\n',
    stderr: '',
  });
});

test('pauses and scheduled entries show in status and the listings, and resume says what is still paused', async () => {
  const { url, backlog } = await webhooks();
  const recloser = shellAt(url);
  const printed = async (...words) => (await recloser(...words)).stdout;
  await backlog.enqueue({ customer: 'zenith' }, { id: 'later', delay: 7_230_000 });
  expect(await recloser('pause', '--partition', 'acme')).toMatchObject({
    stdout: 'Paused partition acme of webhooks.\n',
    stderr: expect.stringContaining('recloser backlog resume webhooks --partition acme'),
  });
  expect(await printed('pause')).toBe('Paused webhooks.\n');

  const [status, paused, scheduled, shown] = await Promise.all([
    runNode([RECLOSER, 'status', '--admin', url]).ended,
    printed('partitions', '--paused'),
    printed('list', '--state', 'scheduled'),
    printed('show', 'later'),
  ]);
  expect(status.stdout).toMatch(/SCHEDULED\nwebhooks +customers +0 +0 +- +- +1\n.*it is paused.*1 paused partition/s);
  expect(paused).toMatch(/PAUSED\nacme +0 +0 +- +0 +yes\n$/);
  expect(scheduled).toMatch(/DUE IN.*\nlater +scheduled .* 2h +zenith/);
  expect(shown).toMatch(/State +scheduled\nDue in +2h\n/);
  expect(await printed('resume')).toBe('Resumed webhooks.\nPartitions that are still paused: 1.\n');
}, 30_000);
