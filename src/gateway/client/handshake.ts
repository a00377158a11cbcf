import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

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
  response.shouldKeepAlive = false;
  response.on('finish', () => socket.destroySoon());
  socket.on('drain', () => response.emit('drain'));
  socket.on('timeout', () => response.emit('timeout') || socket.destroy());
  return response;
}

function asksForWebSocket({ method, httpVersion, headers }: IncomingMessage): boolean {
  const hasBody = headers['transfer-encoding'] !== undefined || Number(headers['content-length'] ?? 0) > 0;
  return method === 'GET' && httpVersion === '1.1' && !hasBody && headers.upgrade?.toLowerCase() === 'websocket';
}
