import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { backlogGatewayTo } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';

const maxHeaderSize = 2 ** 20;

function serviceWithCookie(kibibytes) {
  return httpService((_request, response) =>
    response.writeHead(201, { 'set-cookie': 'c'.repeat(kibibytes * 1024) }).end(),
  );
}

test.each([
  [255, 201],
  [257, 502],
])('an answer with %i KiB of headers reaches its client as a %i', async (kibibytes, status) => {
  const gateway = await gatewayTo((await serviceWithCookie(kibibytes)).url);

  expect((await send(gateway.url, { maxHeaderSize })).status).toBe(status);
});

test("a write whose answer has more headers than Node's default allows is carried out once, and not stored", async () => {
  const service = await serviceWithCookie(20);
  const gateway = await backlogGatewayTo(service.url);

  expect((await send(gateway.url, { method: 'POST', body: 'order', maxHeaderSize })).status).toBe(201);
  expect(await gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
  expect(service.seen).toHaveLength(1);
});
