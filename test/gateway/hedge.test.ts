import { expect, test, vi } from 'vitest';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

/** A gateway that has seen 20 requests of 8 ms, and a request that its service has not answered for 100 ms. */
async function lateRequest(method) {
  const service = await httpService((_, response) => {
    if (service.seen.length > 20) return;
    gateway.clock.advance(8);
    response.end();
  });
  const gateway = await gatewayTo(service.url, { hedge: true });
  const ask = (id) => fetch(`${gateway.url}/orders/${id}`, { method }).then((response) => response.text());
  for (let id = 0; id < 20; id++) await ask(id);
  const answer = ask(20);
  await vi.waitFor(() => expect(service.seen).toHaveLength(21));
  gateway.clock.advance(100);
  return { seen: service.seen, circuit: gateway.circuit, answer };
}

test("a late GET is sent again, and the loser's connection is closed without a verdict", async () => {
  const { seen, circuit, answer } = await lateRequest('GET');
  await vi.waitFor(() => expect(seen).toHaveLength(22));
  seen[21].response.end('second');
  expect(await answer).toBe('second');
  await vi.waitFor(() => expect(seen[20].request.socket.destroyed).toBe(true));
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { success: 21, failure: 0 } });
});

test.each(['POST', 'DELETE'])('a late %s is sent once', async (method) => {
  const { seen, circuit, answer } = await lateRequest(method);
  expect(circuit.snapshot().inFlight).toBe(1);
  seen[20].response.end('only');
  expect(await answer).toBe('only');
});
