// A gRPC client whose status codes decide what is an outage.
import { type ServiceError, status } from '@grpc/grpc-js';
import { type Circuit, type CircuitOptions, createCircuit, type Verdict } from 'recloser';
import type { Order, OrdersStub } from './stub.js';

function verdictOn(error: unknown): Verdict {
  switch ((error as Partial<ServiceError>).code) {
    case status.UNAVAILABLE:
    case status.DEADLINE_EXCEEDED:
    case status.INTERNAL:
    case status.UNKNOWN:
    case status.DATA_LOSS:
      return 'failure';
    case status.RESOURCE_EXHAUSTED:
      return 'throttled';
    case status.CANCELLED:
    case undefined:
      return 'ignore';
    default:
      // NOT_FOUND, INVALID_ARGUMENT and the like are a healthy service's answers.
      return 'success';
  }
}

export class OrdersClient {
  readonly circuit: Circuit;
  readonly #stub: OrdersStub;

  constructor(stub: OrdersStub, options: CircuitOptions) {
    this.#stub = stub;
    this.circuit = createCircuit({
      ...options,
      classify: (outcome) => ('error' in outcome ? verdictOn(outcome.error) : 'success'),
    });
  }

  get(id: string): Promise<Order> {
    return this.circuit.run(
      ({ signal }) =>
        new Promise<Order>((resolve, reject) => {
          const call = this.#stub.get({ id }, (error, order) => (error ? reject(error) : resolve(order as Order)));
          signal.addEventListener('abort', () => call.cancel());
        }),
    );
  }

  /** The stream is one call, however long. The timeout covers the wait for each message. */
  async *export(): AsyncGenerator<Order> {
    const permit = await this.circuit.acquire();
    const stream = this.#stub.export({});
    permit.signal.addEventListener('abort', () => stream.cancel());
    try {
      for await (const order of stream) {
        // A slow reader is not the service's fault.
        permit.pauseTimeout();
        yield order;
        permit.restartTimeout();
      }
      permit.done('success');
    } catch (error) {
      permit.done(verdictOn(error), error);
      throw permit.signal.aborted ? permit.signal.reason : error;
    } finally {
      // For a reader that left early. Only the first verdict counts.
      permit.done('ignore');
      stream.cancel();
    }
  }
}
