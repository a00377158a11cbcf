import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

export interface DelayingProxy {
  /** The server's URL, with the proxy's port. */
  readonly url: string;
  stop(): Promise<void>;
}

/**
 * Puts a server on loopback `roundTrip` milliseconds further away. Timers are no finer than a millisecond, so the delay
 * is all in the answers. The proxy has a thread of its own, so that a busy benchmark does not lengthen the delay.
 */
export async function startDelayingProxy(serverUrl: string, roundTrip: number): Promise<DelayingProxy> {
  const url = new URL(serverUrl);
  const load = `import('tsx/esm/api').then(({ tsImport }) => tsImport(${JSON.stringify(import.meta.url)}, ${JSON.stringify(import.meta.url)}))`;
  const worker = new Worker(load, { eval: true, workerData: { proxyTo: Number(url.port), roundTrip } });
  [url.port] = await once(worker, 'message');
  return { url: url.href, stop: async () => void (await worker.terminate()) };
}

function relay(from: Socket, to: Socket, delay: number): void {
  const later = (action: () => void): unknown => (delay > 0 ? setTimeout(action, delay) : action());
  from.on('data', (chunk) => later(() => to.write(chunk)));
  from.on('close', () => later(() => to.end()));
  from.on('error', () => to.destroy());
}

if (!isMainThread && workerData?.proxyTo) {
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: workerData.proxyTo, noDelay: true });
    relay(client, upstream, 0);
    relay(upstream, client, workerData.roundTrip);
  });
  server.listen(0, '127.0.0.1', () => parentPort?.postMessage((server.address() as AddressInfo).port));
}
