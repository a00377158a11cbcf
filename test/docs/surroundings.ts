// The user's own code, which the examples in the docs take for granted.
import { type Circuit, createCircuit } from 'recloser';

type Cancellable = { signal?: AbortSignal };

class Client {
  async getOrder(id: string): Promise<Order> {
    return { id, items: ['tea'] };
  }
  close(): void {}
}

const orderApi = {
  getOrder: async (id: string, _options?: Cancellable): Promise<Order> => ({ id, items: ['tea'] }),
  exportOrders: (_options: Cancellable, done: (error?: Error) => void): void => void setImmediate(done),
};

declare global {
  type Order = { id: string; items: string[]; staleFor?: number };
  var orders: Circuit;
  var api: typeof orderApi;
  var emptyOrder: Order;
  var OrderClient: typeof Client;
}

globalThis.orders = createCircuit({ name: 'orders' });
globalThis.api = orderApi;
globalThis.emptyOrder = { id: '', items: [] };
globalThis.OrderClient = Client;
