import type { Socket } from 'node:net';
import { ClientLeftError } from '../errors.js';

const signals = new WeakMap<Socket, AbortSignal>();

/** A signal that aborts when the client's connection closes. All the requests on one connection share it. */
export function departureSignal(client: Socket): AbortSignal {
  if (client.destroyed) return AbortSignal.abort(new ClientLeftError());
  let signal = signals.get(client);
  if (signal === undefined) {
    const controller = new AbortController();
    client.once('close', () => controller.abort(new ClientLeftError()));
    signal = controller.signal;
    signals.set(client, signal);
  }
  return signal;
}
