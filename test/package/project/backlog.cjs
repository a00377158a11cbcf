const { createBacklog, createCircuit } = require('recloser');
const { sqliteStore } = require('recloser/sqlite');

/** Stores an entry while the circuit is held open, and gives what `send` said and what was replayed. */
module.exports = async function storeAndReplay(path) {
  const delivered = [];
  const circuit = createCircuit({ name: 'orders' });
  const store = sqliteStore(path);
  const backlog = createBacklog({ name: 'events', circuit, store, deliver: (event) => void delivered.push(event) });
  circuit.hold('open');
  const { status } = await backlog.send({ order: 42 });
  circuit.release();
  await backlog.drained();
  await backlog.dispose();
  await store.close();
  return { status, delivered };
};
