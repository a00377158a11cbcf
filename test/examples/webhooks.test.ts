import { expect, test } from 'vitest';
import { broadcast, hosts } from '../../examples/webhooks/webhooks.js';
import { httpService } from '../support/servers.js';

test('a failing host is skipped, on all its paths, and the others still get every event', async () => {
  const healthy = await httpService((_, response) => response.end());
  const failing = await httpService((_, response) => response.writeHead(500).end());
  hosts.get(failing.url).configure({ cooldown: 600_000 });

  for (let event = 0; event < 5; event++) {
    expect(await broadcast([healthy.url, `${failing.url}/a`], { event })).toEqual(['delivered', 'failed']);
  }
  expect(await broadcast([healthy.url, `${failing.url}/b`, 'no URL'], {})).toEqual(['delivered', 'skipped', 'failed']);
  expect([healthy.seen.length, failing.seen.length]).toEqual([6, 5]);
});
