// Prints the metrics of four cluster workers, which share the backlog in a SQLite file. One holds its `payments` open.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { AggregatorRegistry } from 'prom-client';
import { createBacklog, createCircuit, createHosts } from 'recloser';
import { collectMetrics } from 'recloser/prometheus';
import { sqliteStore } from 'recloser/sqlite';

const registry = new AggregatorRegistry();

if (cluster.isPrimary) {
  await Promise.all(Array.from({ length: 4 }, () => once(cluster.fork(), 'message')));
  console.log(await registry.clusterMetrics());
  for (const worker of Object.values(cluster.workers)) worker.kill();
} else {
  const isFirst = cluster.worker.id === 1;
  const store = sqliteStore(process.argv[2]);
  const orders = createCircuit({ name: 'orders', store });
  const payments = createCircuit({ name: 'payments', hosts: createHosts(['a', 'b']), timeout: false });
  const backlog = createBacklog({ name: 'writes', circuit: orders, store, deliver() {} });
  collectMetrics([orders, payments, backlog]);

  orders.hold('open');
  while (!(await orders.ready()));
  if (isFirst) for (let entry = 0; entry < 10; entry++) await backlog.send({ entry });
  await payments.run(() => 'ok');
  void payments.run(() => new Promise(() => {}));
  if (isFirst) payments.hold('open');
  process.send('ready');
}
