// A server on loopback that takes every request, in a process of its own. It ends with its parent.
// Its argument is the milliseconds that it waits before each answer.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** pg-boss opens a connection for each job of a batch, all at once. */
const WAITING_CONNECTIONS = 4_096;

const answerTime = Number(process.argv[2]);

const server = createServer((request, response) => {
  const answer = (): unknown => response.writeHead(204).end();
  request.resume().on('end', () => (answerTime > 0 ? setTimeout(answer, answerTime) : answer()));
});
server.listen({ host: '127.0.0.1', port: 0, backlog: WAITING_CONNECTIONS }, () => {
  process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
process.on('disconnect', () => process.exit());
