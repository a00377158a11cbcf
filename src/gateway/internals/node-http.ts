// What the gateway needs of node:http beyond its documented API.
import { IncomingMessage, type Server, ServerResponse } from 'node:http';
import { Server as NetServer, type Socket } from 'node:net';

/**
 * A request that leaves HTTP only for a WebSocket. node:http hands over the socket, body unparsed, of any request
 * whose `upgrade` is true, and Java's client offers `Upgrade: h2c` with every POST.
 */
export class GatewayRequest extends IncomingMessage {
  // Not a field of ours, since the base class sets it before those exist.
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === 'CONNECT' || asksForWebSocket(this));
  }

  set upgrade(offered: boolean | null) {
    this.offersUpgrade = offered === true;
  }
}

/** Whether the request opens a WebSocket. */
export function isHandshake(request: IncomingMessage): boolean {
  return request instanceof GatewayRequest && request.upgrade;
}

/** A response on a socket that node:http has handed over, so that a handshake is answered like any request. */
export function responseTo(request: IncomingMessage, socket: Socket): ServerResponse {
  const response = new ServerResponse(request);
  response.assignSocket(socket);
  // No parser is left to read another request.
  closeAfter(response);
  response.on('finish', () => socket.destroySoon());
  socket.on('drain', () => response.emit('drain'));
  socket.on('timeout', () => response.emit('timeout') || socket.destroy());
  return response;
}

/** Has the answer say `Connection: close`, and end its connection. Call it before the answer begins. */
export function closeAfter(response: ServerResponse): void {
  response.shouldKeepAlive = false;
}

/**
 * Has `close` called where node:http would close the connection after this answer, which it does with `destroySoon`.
 * Call it before node:http hears the answer's `finish`.
 */
export function replaceClose(response: ServerResponse, close: () => void): void {
  if (!response.shouldKeepAlive) response.req.socket.destroySoon = close;
}

/** Whether the request is pipelined behind one that has yet to be answered. */
export function isWaitingForTurn(response: ServerResponse): boolean {
  return response.socket === null;
}

/** Calls `listener` when the answers ahead of a pipelined request have been sent. */
export function onTurn(response: ServerResponse, listener: () => void): void {
  response.once('socket', listener);
}

/**
 * Closes the port, and resolves when the last connection has ended. Unlike `server.close`, it closes no connection.
 * That is called only at the end, to stop the server's timer.
 */
export async function stopListening(server: Server): Promise<void> {
  await new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
  server.close();
}

function asksForWebSocket({ method, httpVersion, headers }: IncomingMessage): boolean {
  const hasBody = headers['transfer-encoding'] !== undefined || Number(headers['content-length'] ?? 0) > 0;
  return method === 'GET' && httpVersion === '1.1' && !hasBody && headers.upgrade?.toLowerCase() === 'websocket';
}
