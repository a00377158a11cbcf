// A service to kill and freeze. It answers with the status that the path names, such as /404.
import { createServer } from 'node:http';

const server = createServer((request, response) => response.writeHead(Number(request.url.slice(1))).end());
server.listen(Number(process.argv[2]), '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
