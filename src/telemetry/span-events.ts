import { type Attributes, type Span, trace } from '@opentelemetry/api';
import { isUnserved } from '../breaker/verdict.js';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { observe, type Result } from '../circuit/contract.js';
import type { Refusal } from '../circuit/errors.js';
import { summarize } from '../http/failure-summary.js';
import type { Outcome } from '../http/outcome.js';
import type { MeasuredBacklog } from './backlog-families.js';

/** Adds what happens to each call to its caller's span. Returns the function that stops that. */
export function traceCircuit(source: Circuit | CircuitGroup): () => void {
  const circuit = source.name;
  const events: Pick<Circuit, 'on'> = source;
  // These two are announced by the call itself, between its attempts and after them, so the active span is its own.
  const stops = [
    events.on('retry', (retry) => note(trace.getActiveSpan(), 'retry', { circuit, ...retry })),
    events.on('fallback', (fallback) => note(trace.getActiveSpan(), 'fallback', { circuit, source: fallback.source })),
    observe(source, (isBackground) => {
      const span = trace.getActiveSpan();
      return span?.isRecording() && !isBackground ? (result) => noteResult(result, span, circuit) : undefined;
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}

/** Only `queued` belongs to a caller: a replay runs on nobody's behalf, whatever span is active around it. */
export function traceBacklog(backlog: MeasuredBacklog): () => void {
  const stop = backlog.on?.('queued', () => note(trace.getActiveSpan(), 'queued', { backlog: backlog.name }));
  return () => stop?.();
}

function noteResult(result: Result, span: Span, circuit: string): void {
  const { outcome, judgement } = result;
  if (!judgement) {
    note(span, 'refusal', { circuit, reason: (outcome.error as Refusal).code === 'CIRCUIT_OPEN' ? 'open' : 'busy' });
    return;
  }
  note(span, 'call', {
    circuit,
    verdict: judgement.verdict,
    attempt: result.number,
    probe: result.isProbe,
    ...(isUnserved(judgement) && { 'error.type': errorType(outcome) }),
  });
}

/** Never the message, which may hold a user's data. */
function errorType(outcome: Outcome): string {
  const summary = summarize(outcome);
  return String(summary.status ?? summary.code ?? summary.name ?? '_OTHER');
}

function note(span: Span | undefined, event: string, attributes: Attributes): void {
  if (span?.isRecording()) span.addEvent(`recloser.${event}`, attributes);
}
