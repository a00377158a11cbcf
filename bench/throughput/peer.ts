// A Node proxy to compare with, set up as its docs advise: peer.ts NAME PORT UPSTREAM [CERTIFICATE KEY]
import { readFileSync } from 'node:fs';
import http, { type RequestListener, type ServerResponse } from 'node:http';
import https from 'node:https';

const [name = '', port, upstream = '', cert, key = ''] = process.argv.slice(2);
const address = { host: '127.0.0.1', port: Number(port) };
const tls = cert ? { cert: readFileSync(cert), key: readFileSync(key) } : null;

function createServer(listener: RequestListener): http.Server {
  return tls ? https.createServer(tls, listener) : http.createServer(listener);
}

const PEERS: Record<string, () => Promise<unknown>> = {
  async 'http-proxy'() {
    const { default: httpProxy } = await import('http-proxy');
    const agent = new (tls ? https : http).Agent({ keepAlive: true });
    const proxy = httpProxy.createProxyServer({ target: upstream, agent, xfwd: true });
    proxy.on('error', (_error, _request, response) => (response as ServerResponse).destroy());
    createServer((request, response) => proxy.web(request, response)).listen(address);
  },

  async '@fastify/http-proxy'() {
    const [{ fastify }, { default: proxy }] = await Promise.all([import('fastify'), import('@fastify/http-proxy')]);
    await fastify({ https: tls }).register(proxy, { upstream }).listen(address);
  },

  /** The least that passes a GET on: no timeout, no backpressure, and no header looked at but two. */
  async 'bare node:http + undici'() {
    const { Pool } = await import('undici');
    const pool = new Pool(upstream);
    createServer(({ url, headers: { host, connection, ...headers } }, response) => {
      pool.dispatch(
        { method: 'GET', path: url as string, headers },
        {
          onRequestStart() {},
          onResponseStart: (_controller, status, answer) => void response.writeHead(status, answer),
          onResponseData: (_controller, chunk) => void response.write(chunk),
          onResponseEnd: () => void response.end(),
          onResponseError: () => void response.destroy(),
        },
      );
    }).listen(address);
  },
};

await PEERS[name]?.();
