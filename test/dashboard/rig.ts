// A real admin port, and a real Chromium to look at it.
import type { Browser } from 'playwright-core';
import { createBacklog } from 'recloser';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../tools/chromium.js';
import { adminOver, circuitNamed, scratchStore } from '../support/admin.js';
import { backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';

/** Gives a test file its browser, and returns what opens a page in it. A page's uncaught error fails its test. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  return async (url, options = {}) => {
    const page = await browser.newPage(options);
    page.setDefaultTimeout(20_000);
    const requested = [];
    const faults = [];
    page.on('request', (request) => requested.push(request.url()));
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return Object.assign(page, { requested });
  };
}

/** A service, a gateway with a backlog in front of it, and that gateway's admin port. */
export async function ordersGateway(options = {}) {
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { name: 'orders', ...options });
  const { circuit, entries } = gateway;
  const admin = await adminOver([circuit], { backlogs: [{ circuit, entries }] });
  return { service, gateway, admin };
}

/** Stores so many writes, and has the service reject each on replay. */
export async function addDeadEntries({ service, gateway }, count) {
  gateway.circuit.hold('open');
  for (let number = 1; number <= count; number++) await gateway.write(`/events/${number}`, { body: 'paid' });
  service.status = 400;
  await gateway.replay();
  service.status = 200;
}

/** The admin port's `unused`, for a backlog left with one entry, whose delivery failed with `error`. */
export async function abandonedBacklog(name, { id, error }) {
  const store = scratchStore();
  const circuit = circuitNamed('gone', { trip: { consecutive: 1 }, cooldown: 600_000 });
  const backlog = createBacklog({ name, store, circuit, deliver: () => Promise.reject(new Error(error)) });
  await backlog.send('paid', { id });
  await backlog.dispose();
  return { store, names: [name] };
}

export function press(scope, name) {
  return scope.getByRole('button', { name, exact: true }).click();
}

/** Waits for an element's text, with its white space made single. */
export function textOf(locator) {
  return expect.poll(async () => (await locator.innerText()).replace(/\s+/g, ' '));
}

/** Resolves once the page has shown an answer that it asked for after this call. */
export async function refreshed(page) {
  for (let turn = 0; turn < 2; turn++) await page.waitForRequest(/api\/overview/);
}
