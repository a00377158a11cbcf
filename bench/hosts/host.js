// One host: host.js NAME PORT… It has a port for each proxy, so that a fault reaches them all at the same moment.
import { once } from 'node:events';
import { createServer } from 'node:http';

const [name, ...ports] = process.argv.slice(2);
const serve = (response) => response.writeHead(200, { 'x-host': name }).end('ok');

// The health check meets the same behaviour as any other request.
const BEHAVIOURS = {
  healthy: (response) => setTimeout(serve, 10, response),
  slow: (response) => setTimeout(serve, 100, response),
  failing: (response) => response.writeHead(503, { 'x-host': name }).end(),
  hung: () => {},
};

let behave = BEHAVIOURS.healthy;
process.on('disconnect', () => process.exit());
process.on('message', (behaviour) => {
  behave = BEHAVIOURS[behaviour];
  process.send('changed');
});

// Longer than any proxy keeps an idle connection, so that none meets a keep-alive race.
const options = { keepAliveTimeout: 600_000 };
const listen = (port) => createServer(options, (_request, response) => behave(response)).listen(port, '127.0.0.1');
await Promise.all(ports.map((port) => once(listen(Number(port)), 'listening')));
process.send('listening');
