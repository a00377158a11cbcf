// The entry for workerd. The test's bundler defines `PLACES`.
import { createBacklog, createCircuit } from 'recloser';
import { testStore } from 'recloser/testing';
import { createActions, createHandler } from './program.js';

const { actions, circuits } = createActions(PLACES);

/** No real store loads here, so this one only has the right shape. */
const store = new Proxy({}, { get: () => () => {} });

actions.testStore = () => testStore();
actions.fleet = () => createCircuit({ name: 'fleet', store });
actions.backlog = (circuit) => createBacklog({ name: 'backlog', circuit, store, deliver: () => true });

export default { fetch: createHandler({ actions, circuits }) };
