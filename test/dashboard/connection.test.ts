import { request as forward } from 'node:http';
import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';
import { httpService } from '../support/servers.js';
import { addDeadEntries, ordersGateway, press, refreshed, textOf, useBrowser } from './rig.js';

const open = useBrowser();

test('a refresh leaves the selection, the focus and a half-filled form alone', async () => {
  const orders = await ordersGateway();
  await addDeadEntries(orders, 1);
  const page = await open(orders.admin.url);
  const id = page.locator('.entries code');

  await id.selectText();
  await refreshed(page);
  expect(await page.evaluate(() => String(getSelection()).trim())).toBe(await id.innerText());

  await press(page, 'Hold…');
  await page.getByLabel('Why').fill('half a th');
  orders.gateway.circuit.hold('open');
  await textOf(page.locator('.badge')).toBe('Held open');
  await page.keyboard.type('ought');
  expect(await page.getByLabel('Why').inputValue()).toBe('half a thought');
});

test('while the gateway is away the page says that its data is old, and that an action failed', async () => {
  const circuits = [circuitNamed('orders')];
  circuits[0].hold('open');
  const admin = await adminOver(circuits);
  const page = await open(admin.url);
  const masthead = page.getByRole('banner');
  await textOf(masthead).toBe('Recloser 1 circuit open Live');

  await admin.close();
  await textOf(masthead).toMatch(/Not live The admin port cannot be reached.* is old: it is from \d\d:\d\d:\d\d/);
  await press(page, 'Release');
  await textOf(page.getByRole('status')).toMatch(/^Failed: The admin port did not answer/);

  await adminOver(circuits, { listen: { host: '127.0.0.1', port: Number(new URL(admin.url).port) } });
  await textOf(masthead).toBe('Recloser 1 circuit open Live');
});

test('the page asks for the token, says when it is wrong, and puts it in no URL', async () => {
  const admin = await adminOver([circuitNamed('orders')], { token: 'right-sesame' });
  const page = await open(admin.url);

  await textOf(page.locator('body')).toMatch(/^Recloser Not live Admin token The page keeps it .* Sign in ?$/);
  await page.getByLabel('Admin token').fill('wrong-sesame');
  await press(page, 'Sign in');
  await textOf(page.getByRole('main')).toContain('did not accept that token');
  await page.getByLabel('Admin token').fill(' right-sesame ');
  await press(page, 'Sign in');

  await textOf(page.getByRole('main')).toMatch(/^Closed orders/);
  await page.keyboard.press('Tab');
  await textOf(page.locator(':focus')).toBe('orders');
  expect([page.url(), ...page.requested].join()).not.toContain('sesame');
});

test.each(['/ops/recloser/', '/ops/recloser'])(
  'behind a proxy at %s the page works, and asks for nothing outside it',
  async (path) => {
    const admin = await adminOver([circuitNamed('orders')]);
    const proxy = await httpService((request, response) => {
      const { method, headers, url } = request;
      const onward = forward(admin.url + url.replace('/ops/recloser', ''), { method, headers }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      });
      request.pipe(onward.on('error', () => response.destroy()));
    });
    const prefix = proxy.url + path;
    const page = await open(prefix);

    await press(page, 'Hold…');
    await press(page, 'Hold');

    await textOf(page.locator('.badge')).toBe('Held open');
    expect(page.requested.filter((url) => !url.startsWith(prefix) && !url.startsWith('data:'))).toEqual([]);
  },
);
