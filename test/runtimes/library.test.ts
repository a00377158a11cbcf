// One suite for every runtime. Each `ask` is a request of its own to the program in `program.js`.
import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../tools/throwaway-server.js';
import { scratchFile } from '../support/scratch.js';
import { postgresUrl, redisUrl } from '../support/stores.js';
import { RUNTIMES, runScript } from './runtimes.js';

describe.each(RUNTIMES)('$name', ({ name, start, isWorkerd }) => {
  const folder = mkdtempSync(join(tmpdir(), 'recloser-'));
  /** How the service answers each path. By default it answers with the path itself. */
  const routes = {};
  const received = [];
  const service = createServer(async (request, response) => {
    const body = (await request.toArray()).join('');
    received.push({ path: request.url, body, response });
    (routes[request.url] ?? (() => response.end(request.url)))(response);
  });
  let places: Record<string, string | number>;
  let child: ChildProcess;

  const requestsTo = (path) => received.filter((request) => request.path === path);
  const status = (code) => (response) => response.writeHead(code).end(String(code));
  const ask = async (action, circuit, input = {}, signal = undefined) => {
    const body = JSON.stringify({ action, circuit, input });
    return (await fetch(`http://127.0.0.1:${places.port}`, { method: 'POST', body, signal })).json();
  };
  const untilSnapshot = (circuit, facts) => expect.poll(() => ask('snapshot', circuit)).toMatchObject(facts);

  /** The service leaves requests to `path` unanswered. The returned function gives the response to the `count`th. */
  function holdAnswers(path) {
    routes[path] = () => {};
    return async (count = 1) => {
      await expect.poll(() => requestsTo(path).length).toBeGreaterThanOrEqual(count);
      return requestsTo(path)[count - 1].response;
    };
  }

  /** Starts an action, and ends its request once `isUnderWay` has resolved. */
  async function leave(circuit, input, isUnderWay) {
    const mayLeave = holdAnswers('/may-leave');
    const count = requestsTo('/may-leave').length + 1;
    const left = ask('leave', circuit, input);
    await isUnderWay();
    (await mayLeave(count)).end();
    expect(await left).toBe('left');
  }

  async function trip(circuit) {
    expect([await ask('down', circuit), await ask('down', circuit)]).toEqual(['down', 'down']);
  }

  beforeAll(async () => {
    await once(service.listen(0, '127.0.0.1'), 'listening');
    places = {
      service: `http://127.0.0.1:${service.address().port}`,
      closed: `http://127.0.0.1:${await freePort()}`,
      port: await freePort(),
      redis: redisUrl(),
      postgres: postgresUrl(),
      namespace: `runtimes_${randomUUID().slice(0, 8)}`,
    };
    child = await start(places, folder);
    let output = '';
    child.stderr.on('data', (text) => (output += text));
    const isUp = () => ask('ok', 'fetch').catch(() => output);
    for (let answer = await isUp(); answer !== 'ok'; answer = await isUp()) {
      if (child.exitCode !== null || child.signalCode) throw new Error(`The runtime has exited: ${output}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  });

  afterAll(() => {
    child?.kill('SIGKILL');
    service.close().closeAllConnections();
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  });

  test('each call times out by itself, whichever requests come before it or overlap with it', async () => {
    await ask('ok', 'timeouts');
    const first = ask('hang', 'timeouts');
    await ask('ok', 'timeouts');
    expect(await Promise.all([first, ask('hang', 'timeouts')])).toEqual(['CALL_TIMEOUT', 'CALL_TIMEOUT']);
    expect(await ask('snapshot', 'timeouts')).toMatchObject({ totals: { failure: 2, success: 2 } });
  });

  test('a waiter times out after the request that gave it its place has ended', async () => {
    const held = holdAnswers('/place');
    const holder = ask('get', 'handedOver', { path: '/place' });
    const response = await held();
    const waiter = ask('hang', 'handedOver', { wait: true, timeout: 200 });
    await untilSnapshot('handedOver', { waiting: 1 });
    response.end('done');
    expect([await holder, await waiter]).toEqual(['done', 'CALL_TIMEOUT']);
  });

  test('a circuit opens, fails a probe, and closes when the service is back', async () => {
    await trip('outage');
    await untilSnapshot('outage', { state: 'half-open' });
    expect(await ask('down', 'outage')).toBe('down');
    await expect.poll(() => ask('ok', 'outage')).toBe('ok');
    expect(await ask('snapshot', 'outage')).toMatchObject({ state: 'closed', totals: { failure: 3 } });
  });

  test('a health check keeps calls out until it passes', async () => {
    routes['/health'] = status(503);
    await trip('checked');
    await untilSnapshot('checked', { state: 'half-open' });
    expect(await ask('ok', 'checked')).toBe('CIRCUIT_OPEN');
    routes['/health'] = status(200);
    expect(await ask('ok', 'checked', { wait: true })).toBe('ok');
    expect(requestsTo('/health').length).toBeGreaterThan(1);
  });

  test('callers in several requests wait out a cooldown, though the first of them has given up', async () => {
    await trip('waited');
    const impatient = ask('ok', 'waited', { wait: 30 });
    expect(await Promise.all([1, 2].map(() => ask('ok', 'waited', { wait: true })))).toEqual(['ok', 'ok']);
    await impatient;
  });

  test('protectFetch retries, and reads a body that comes in parts', async () => {
    routes['/flaky'] = (response) => {
      if (requestsTo('/flaky').length < 3) return status(500)(response);
      response.write('a', () => response.end('b'));
    };
    expect(await ask('fetch', 'retried', { path: '/flaky' })).toBe('ab');
    expect(await ask('fetchByOrigin', 'fetch', { path: '/origin' })).toBe('/origin');
    expect(await ask('snapshot', 'retried')).toMatchObject({ totals: { failure: 2, success: 1 } });
  });

  test('the Response of protectFetch can be the answer to the request', async () => {
    routes['/zipped'] = (response) => response.setHeader('content-encoding', 'gzip').end(gzipSync('"unzipped"'));
    routes['/plain'] = (response) => response.end('"plain"');
    expect(await ask('relay', 'fetch', { path: '/plain' })).toBe('plain');
    expect(await ask('fetch', 'fetch', { path: '/zipped' })).toBe('"unzipped"');
  });

  test('a call whose client has gone keeps its place no longer than its work', async () => {
    const held = holdAnswers('/cancelled');
    const client = new AbortController();
    const asked = ask('get', 'cancelled', { path: '/cancelled' }, client.signal);
    const response = await held();
    client.abort();
    await expect(asked).rejects.toThrow();
    response.end();
    expect(await ask('ok', 'cancelled', { wait: true })).toBe('ok');
    expect(await ask('snapshot', 'cancelled')).toMatchObject({ inFlight: 0, totals: { failure: 0 } });
  });

  test('a late call is hedged', async () => {
    // So many calls earn a hedge, and are too few to be hedged themselves.
    for (let call = 0; call < 20; call++) await ask('fetch', 'hedged', { path: '/hedge' });
    const before = requestsTo('/hedge').length;
    routes['/hedge'] = (response) => requestsTo('/hedge').length > before + 1 && response.end('second');
    expect(await ask('fetch', 'hedged', { path: '/hedge' })).toBe('second');
  });

  test('a stream gives its items, and times out when it stalls', async () => {
    expect(await ask('stream', 'streams')).toBe('ab');
    expect(await ask('stream', 'streams', { stalls: true })).toBe('CALL_TIMEOUT');
  });

  test('a fallback or the Response of an earlier request stands in for a failure', async () => {
    expect(await ask('fallback', 'stale')).toBe('spare after down');
    expect(await ask('stale', 'stale', { path: '/kept' })).toBe('/kept');
    routes['/kept'] = status(500);
    for (const _ of [1, 2]) expect(await ask('stale', 'stale', { path: '/kept' })).toBe('/kept');
  });

  test('calls in different requests share one call', async () => {
    const held = holdAnswers('/shared');
    const first = ask('sharedText', 'shared', { path: '/shared' });
    const response = await held();
    const second = ask('sharedText', 'shared', { path: '/shared' });
    await expect.poll(() => ask('sharers', 'shared', { path: '/shared' })).toBe(2);
    response.end('once');
    expect([await first, await second]).toEqual(['once', 'once']);
  });

  test('each caller of a shared call can read its Response', async () => {
    const held = holdAnswers('/response');
    const answers = [1, 2].map(() => ask('sharedResponse', 'shared', { path: '/response' }));
    await expect.poll(() => ask('sharers', 'shared', { path: '/response' })).toBe(2);
    const response = await held();
    routes['/response'] = (later) => later.end('body');
    response.end('body');
    expect(await Promise.all(answers)).toEqual(['body', 'body']);
  });

  test('a standby takes over from a host that fails, until that passes a probe', async () => {
    const answer = () => ask('fetchFromHosts', 'ejected', { path: '/' });
    routes['/east/'] = status(503);
    await expect.poll(answer).toBe('/west/');
    delete routes['/east/'];
    await expect.poll(answer).toBe('/east/');
  });

  // The error of workerd for a refused connection is the same as for one that broke later.
  test.skipIf(isWorkerd)('a refused POST goes to the next host', async () => {
    for (let call = 0; call < 8; call++) {
      expect(await ask('post', 'hosts', { path: '/write' })).toBe('/write');
      expect(await ask('fetchFromHosts', 'hosts', { path: '/write', method: 'POST', body: 'x' })).toBe('/write');
    }
  });

  test('a POST is not repeated when the place that it is redirected to refuses the connection', async () => {
    routes['/one/moved'] = routes['/two/moved'] = (response) =>
      response.writeHead(303, { location: places.closed }).end();
    const posts = () => requestsTo('/one/moved').length + requestsTo('/two/moved').length;
    await ask('fetchFromHosts', 'redirected', { path: '/moved', method: 'POST', body: 'x' });
    expect(posts()).toBe(1);
    // Bun's error does not show that there was a redirect, so only protectFetch can know of it.
    if (name === 'Bun') return;
    await ask('post', 'redirected', { path: '/moved' });
    expect(posts()).toBe(2);
  });

  test.each([
    { url: 'no URL' },
    { url: 'ftp://127.0.0.1/' },
    { headers: { 'a b': 'c' } },
    { headers: { a: 'b\nc' } },
    { body: 'with a GET' },
    { redirect: 'sideways' },
  ])('the malformed request %j does not count against the service', async (request) => {
    const { totals } = await ask('snapshot', 'mistakes');
    const message = await ask('malformed', 'mistakes', request);
    expect((await ask('snapshot', 'mistakes')).totals, message).toEqual({ ...totals, ignore: totals.ignore + 1 });
  });

  describe.runIf(isWorkerd)('a request that ends in mid-call', () => {
    test('frees its place, and counts as no failure', async () => {
      await leave('lostCall', { action: 'hang' }, () => untilSnapshot('lostCall', { inFlight: 1 }));
      await expect.poll(() => ask('ok', 'lostCall')).toBe('ok');
      expect(await ask('snapshot', 'lostCall')).toMatchObject({ totals: { failure: 0, ignore: 1 } });
    });

    test('frees the place of its body, and leaves no half of it as a stale answer', async () => {
      routes['/endless'] = (response) => response.write('a');
      expect(await ask('head', 'lostBody', { path: '/endless' })).toBe(200);
      expect(await ask('ok', 'lostBody', { wait: true })).toBe('ok');

      expect(await ask('staleHead', 'stale', { path: '/endless' })).toBe(200);
      routes['/endless'] = status(500);
      expect(await ask('stale', 'stale', { path: '/endless' })).toBe('500');
      routes['/endless'] = status(200);
      expect(await ask('stale', 'stale', { path: '/endless' })).toBe('200');
    });

    test('lets another call probe', async () => {
      await trip('lostProbe');
      await leave('lostProbe', { action: 'hang', wait: true }, () => untilSnapshot('lostProbe', { inFlight: 1 }));
      expect(await ask('ok', 'lostProbe', { wait: true })).toBe('ok');
    });

    test('does not keep the place that it was waiting for', async () => {
      const held = holdAnswers('/ahead');
      const holder = ask('get', 'lostWaiter', { path: '/ahead' });
      const response = await held();
      await leave('lostWaiter', { action: 'ok', wait: true }, () => untilSnapshot('lostWaiter', { waiting: 1 }));
      response.end('done');
      expect([await holder, await ask('ok', 'lostWaiter', { wait: true })]).toEqual(['done', 'ok']);
    });

    test('leaves a shared call to the other callers', async () => {
      await leave('shared', { action: 'sharedText', path: '/orphan' }, holdAnswers('/orphan'));
      routes['/orphan'] = status(200);
      expect(await ask('sharedText', 'shared', { path: '/orphan' })).toBe('200');
    });
  });

  test.runIf(isWorkerd).each(['fleet', 'backlog', 'testStore'])('a %s is refused', async (action) => {
    expect(await ask(action, 'fetch')).toMatch(/cannot work in workerd/);
  });

  describe.skipIf(isWorkerd)('with stores', () => {
    test('a circuit opens for its whole fleet on Redis', async () => {
      await trip('first');
      await untilSnapshot('second', { state: 'open' });
    });

    test('a backlog on PostgreSQL keeps entries in an outage, and replays them in order', async () => {
      const backlog = 'answering';
      routes['/entries'] = status(503);
      for (const payload of 'abc') expect(await ask('send', 'fetch', { backlog, payload })).toBe('queued');
      const delivered = [];
      routes['/entries'] = (response) => {
        delivered.push(received.at(-1).body);
        response.end();
      };
      await expect.poll(() => ask('stats', 'fetch', { backlog })).toMatchObject({ pending: 0, dead: 0 });
      expect(delivered).toEqual(['a', 'b', 'c']);
    });

    test('a deliver that returns nothing is judged by the answer to its request', async () => {
      routes['/entries'] = status(500);
      expect(await ask('send', 'fetch', { backlog: 'silent', payload: 'a' })).toBe('queued');
      await expect
        .poll(async () => JSON.stringify(await ask('list', 'fetch', { backlog: 'silent' })))
        .toMatch(/HTTP 500/);
      routes['/entries'] = status(200);
      await expect
        .poll(async () => JSON.stringify(await ask('list', 'fetch', { backlog: 'silent' })))
        .not.toMatch(/HTTP 500/);
    });

    test.each(['testStore', 'sqliteStore'])('%s works with the prebuilt driver, or asks for it', async (store) => {
      const { version } = createRequire(import.meta.url)('better-sqlite3/package.json');
      const answer = await ask('sqlite', 'fetch', { path: store === 'sqliteStore' && join(folder, 'backlog.db') });
      expect(answer).toMatch(version.startsWith('12.') ? /npm install better-sqlite3@13/ : /^delivered$/);
    });

    test('the admin port serves the dashboard and the metrics', async () => {
      const url = await ask('admin', 'fetch');
      expect(await (await fetch(url)).text()).toMatch(/<html/);
      expect(await (await fetch(new URL('/metrics', url))).text()).toMatch(/circuit="fetch"/);
    });
  });
});

test.each(['Bun', 'Deno'])('the gateway refuses to start in %s', async (runtime) => {
  const command = ['dist/cli/main.js', 'serve', '--upstream', 'http://127.0.0.1:1', '--listen', '127.0.0.1:0'];
  const child = runScript(runtime, command, scratchFile('cache'));
  onTestFinished(() => void child.kill('SIGKILL'));
  const [output, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'exit')]);
  expect(output.join('')).toContain(`cannot work in ${runtime}`);
  expect(code).toBe(1);
});
