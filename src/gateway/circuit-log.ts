import type { Logger } from 'pino';
import { failureCode, failureInWords } from '../admin/wording.js';
import { HealthCheckError } from '../circuit/contract.js';
import type { Circuit } from '../index.js';
import type { OpenedStore } from './stores/open.js';

/** Logs each change of a circuit's state, hold, hosts and operations, and each time that it loses or regains its store. */
export function logCircuit(circuit: Circuit, store: OpenedStore | undefined, log: Logger): void {
  // An outage has a probe every few seconds. One gets a line only if it closes the circuit, or fails in a new way.
  let loggedFailure: ReturnType<typeof failureCode>;
  circuit.on('state', ({ from, to, reason }) => {
    if (from === 'open' && to === 'half-open') return;
    const fields = { circuit: circuit.name, from, to, reason };
    const message = `Circuit ${circuit.name} is ${to}: ${reason}`;
    if (to !== 'open') {
      log.info(fields, message);
      return;
    }
    // Clients are not told what went wrong, so this is where an operator learns of, say, an expired certificate.
    const { lastFailure, hold } = circuit.snapshot();
    const failure = lastFailure && failureCode(lastFailure);
    if (from === 'half-open' && !hold && failure === loggedFailure) return;
    loggedFailure = failure;
    // An operator's hold was not caused by the last failure, which may be days old.
    if (!lastFailure || hold) {
      log.warn(fields, message);
      return;
    }
    const why = `last failure: ${failureInWords(lastFailure)}`;
    log.warn({ ...fields, lastFailure: failure }, `${message} (${why})`);
  });

  circuit.on('hold', ({ hold, reason }) => {
    const fields = {
      circuit: circuit.name,
      hold: hold?.state,
      timeLeft: hold?.timeLeft && Math.round(hold.timeLeft),
      reason,
    };
    log.info(fields, `Circuit ${circuit.name} is ${hold ? `held ${hold.state}` : 'no longer held'}: ${reason}`);
  });

  circuit.on('host', ({ host, state, reason }) => {
    const fields = { circuit: circuit.name, host, reason };
    if (state === 'closed') log.info(fields, `Host ${host} of ${circuit.name} is back: ${reason}`);
    else log.warn(fields, `Host ${host} of ${circuit.name} is ejected: ${reason}`);
  });

  circuit.on('operation', ({ operation, state, reason }) => {
    const fields = { circuit: circuit.name, operation, reason };
    if (state === 'closed') log.info(fields, `${operation} of ${circuit.name} is served again: ${reason}`);
    else log.warn(fields, `${operation} of ${circuit.name} is refused: ${reason}`);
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
    if (error instanceof HealthCheckError) {
      const fields = { circuit: circuit.name, lastFailure: failureCode(error.cause) };
      log.warn(fields, `${error.message} (last failure: ${failureInWords(error.cause)})`);
      return;
    }
    const lossesBefore = losses;
    queueMicrotask(() => {
      if (losses === lossesBefore) log.error({ circuit: circuit.name, err: error }, 'A circuit reported an error');
    });
  });
}
