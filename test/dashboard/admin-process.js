// A process that only stores the backlog "webhooks", at the place given in JSON. It prints the URL of its admin port.
import { createBacklog } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { openStore } from '../support/open-store.js';

const { store } = await openStore(JSON.parse(process.argv[2]));
const backlog = createBacklog({ name: 'webhooks', store, partition: ({ customer }) => customer });
const { url } = await serveAdmin(backlog, { listen: '127.0.0.1:0' });
console.log(url);
// An admin port does not keep its process running.
process.stdin.resume();
