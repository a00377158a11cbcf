// The plain client for orders.proto. A project with generated code has this already.
import { fileURLToPath } from 'node:url';
import {
  type ChannelCredentials,
  type Client,
  type ClientReadableStream,
  type ClientUnaryCall,
  loadPackageDefinition,
  type requestCallback,
  type ServiceDefinition,
} from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

export interface Order {
  id: string;
  items: string[];
}

export interface OrdersStub extends Client {
  get(request: { id: string }, callback: requestCallback<Order>): ClientUnaryCall;
  export(request: object): ClientReadableStream<Order>;
}

const definition = loadSync(fileURLToPath(new URL('orders.proto', import.meta.url)), { defaults: true });

export const OrdersStub = loadPackageDefinition(definition).Orders as unknown as {
  new (address: string, credentials: ChannelCredentials): OrdersStub;
  service: ServiceDefinition;
};
