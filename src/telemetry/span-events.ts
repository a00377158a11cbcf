import { type Attributes, type Span, trace } from '@opentelemetry/api';
import type { Judgement } from '../breaker/verdict.js';
import { CircuitGroup } from '../circuit/adapters/group.js';
import type { Decision, Witness } from '../circuit/admission/admission.js';
import { Attempt } from '../circuit/attempt/attempt.js';
import { isUnserved } from '../circuit/attempt/classify.js';
import { summarize } from '../circuit/attempt/failure-summary.js';
import { Circuit } from '../circuit/circuit.js';
import type { Outcome } from '../circuit/outcome.js';
import type { MeasuredBacklog } from './backlog-families.js';

/** Adds what happens to each call to its caller's span. Returns the function that stops that. */
export function traceCircuit(source: Circuit | CircuitGroup): () => void {
  const circuit = source.name;
  const events: Pick<Circuit, 'on'> = source;
  // These two are announced by the call itself, between its attempts and after them, so the active span is its own.
  const stops = [
    events.on('retry', (retry) => note(trace.getActiveSpan(), 'retry', { circuit, ...retry })),
    events.on('fallback', (fallback) => note(trace.getActiveSpan(), 'fallback', { circuit, source: fallback.source })),
  ];
  setWitness(source, (decision) => {
    const span = trace.getActiveSpan();
    if (!span?.isRecording()) return;
    const followUp = (made: Decision): void => follow(made, span, circuit);
    // A caller who gives up waiting gets the rejection itself.
    if (decision instanceof Promise) decision.then(followUp, () => {});
    else followUp(decision);
  });
  return () => {
    for (const stop of stops) stop();
    setWitness(source, undefined);
  };
}

/** Only `queued` belongs to a caller: a replay runs on nobody's behalf, whatever span is active around it. */
export function traceBacklog(backlog: MeasuredBacklog): () => void {
  const stop = backlog.on?.('queued', () => note(trace.getActiveSpan(), 'queued', { backlog: backlog.name }));
  return () => stop?.();
}

function setWitness(source: Circuit | CircuitGroup, witness: Witness | undefined): void {
  if (source instanceof CircuitGroup) CircuitGroup.setWitness(source, witness);
  else Circuit.admissionOf(source).witness = witness;
}

function follow(decision: Decision, span: Span, circuit: string): void {
  if (!(decision instanceof Attempt)) {
    note(span, 'refusal', { circuit, reason: decision.code === 'CIRCUIT_OPEN' ? 'open' : 'busy' });
    return;
  }
  const noteVerdict = (outcome: Outcome): void => {
    const judgement = decision.judgement as Judgement;
    note(span, 'call', {
      circuit,
      verdict: judgement.verdict,
      attempt: decision.number,
      probe: decision.lease !== undefined,
      ...(isUnserved(judgement) && { 'error.type': errorType(outcome) }),
    });
  };
  // A waiter may be admitted, and time out, before it hears of either.
  if (decision.judgement) noteVerdict({ error: decision.signal.reason });
  else decision.onVerdict = noteVerdict;
}

/** Never the message, which may hold a user's data. */
function errorType(outcome: Outcome): string {
  const summary = summarize(outcome);
  return String(summary.status ?? summary.code ?? summary.name ?? '_OTHER');
}

function note(span: Span | undefined, event: string, attributes: Attributes): void {
  if (span?.isRecording()) span.addEvent(`recloser.${event}`, attributes);
}
