import Stripe from 'stripe';
import { expect, test } from 'vitest';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

test("Stripe's SDK gets the service's answer, and throws when the gateway refuses", async () => {
  const service = await httpService((_, response) => response.end('{"id":"cus_1"}'));
  const { url, circuit } = await gatewayTo(service.url, { forwardedHeaders: false });
  const { hostname: host, port } = new URL(url);
  const { customers } = new Stripe('sk_test_1', { host, port, protocol: 'http', maxNetworkRetries: 0 });
  expect(await customers.create({})).toMatchObject({ id: 'cus_1' });

  circuit.hold('open');
  await expect(customers.create({})).rejects.toMatchObject({ statusCode: 503, code: 'CIRCUIT_OPEN' });
});
