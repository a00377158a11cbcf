// A gateway that stores every write, in a process of its own. It answers each message with its CPU time so far.
import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import { Gateway } from '../../dist/gateway/gateway.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl } from '../../dist/gateway/stores/url.js';
import { scratchFolder } from '../scratch.js';

const [keyCount, upstream] = process.argv.slice(2) as [string, string];
const store = await openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFolder()}/backlog.db`, 'the store'));
store.keyring.use(Array.from({ length: Number(keyCount) }, () => randomBytes(32)));
const gateway = await Gateway.start({
  services: [{ name: 'orders', upstreams: [parseUpstream(upstream)] }],
  routes: [{ path: '/', service: 'orders', backlog: {} }],
  backlogStore: store,
  listen: { host: '127.0.0.1', port: 0 },
  log: pino({ level: 'silent' }),
});
gateway.services[0]?.circuit.hold('open');
process.on('message', () => process.send?.(process.cpuUsage()));
process.on('disconnect', () => process.exit());
process.send?.(gateway.url);
