import type { Logger } from 'pino';
import { failureCode, failureInWords } from '../admin/failure-words.js';
import type { Circuit } from '../index.js';
import type { OpenedStore } from './stores/open.js';

/** Logs each change of a circuit's state, and each time that it loses or regains its store. */
export function logCircuit(circuit: Circuit, store: OpenedStore | undefined, log: Logger): void {
  circuit.on('state', ({ from, to, reason }) => {
    const fields = { circuit: circuit.name, from, to, reason };
    const message = `Circuit ${circuit.name} is ${to}: ${reason}`;
    if (to !== 'open') {
      log.info(fields, message);
      return;
    }
    // Clients are not told what went wrong, so this is where an operator learns of, say, an expired certificate.
    const { lastFailure, hold } = circuit.snapshot();
    // An operator's hold was not caused by the last failure, which may be days old.
    if (!lastFailure || hold) {
      log.warn(fields, message);
      return;
    }
    const why = `last failure: ${failureInWords(lastFailure)}`;
    log.warn({ ...fields, lastFailure: failureCode(lastFailure) }, `${message} (${why})`);
  });

  let losses = 0;
  circuit.on('store', ({ store: status, problem }) => {
    if (!store) return;
    const fields = { circuit: circuit.name, store: store.location, status };
    if (status !== 'lost') {
      log.info(fields, `Circuit ${circuit.name} is shared through ${store.location}`);
      return;
    }
    losses++;
    const cause = store.explain(problem ?? 'unknown');
    log.warn({ ...fields, cause }, `Circuit ${circuit.name} cannot use ${store.location}, and goes on alone: ${cause}`);
  });

  // A lost store emits 'error' and then 'store', in one turn. The line above covers both, so that error is not logged.
  circuit.on('error', (error) => {
    const lossesBefore = losses;
    queueMicrotask(() => {
      if (losses === lossesBefore) log.error({ circuit: circuit.name, err: error }, 'A circuit reported an error');
    });
  });
}

/** A host is ejected for about a second at the least, so this misses no ejection. */
const READ_HOSTS_EVERY = 500;

/** Logs each ejection of a host, and each return. Returns the function that stops that. */
export function logHosts(circuit: Circuit, log: Logger): () => void {
  let ejected = new Set<string>();
  const read = (): void => {
    const { name, hosts = [] } = circuit.snapshot();
    for (const { host, state, reason } of hosts) {
      if ((state !== 'closed') === ejected.has(host)) continue;
      const fields = { circuit: name, host, reason };
      if (state === 'closed') log.info(fields, `Host ${host} of ${name} is back: ${reason}`);
      else log.warn(fields, `Host ${host} of ${name} is ejected: ${reason}`);
    }
    ejected = new Set(hosts.flatMap(({ host, state }) => (state === 'closed' ? [] : host)));
  };
  const timer = circuit.snapshot().hosts && setInterval(read, READ_HOSTS_EVERY).unref();
  return () => clearInterval(timer);
}
