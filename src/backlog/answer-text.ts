// Reads the start of the service's answer out of what a client returned or threw, for the person who finds a dead
// entry.
import type { Outcome } from '../http/outcome.js';

export const LONGEST_ANSWER = 1_024;

interface Message {
  readonly response?: Message;
  readonly [field: string]: unknown;
}

/** It stops reading when `signal` aborts, and gives what it has. */
export async function readAnswer(
  { error, value }: Outcome,
  signal: AbortSignal,
): Promise<Uint8Array | string | undefined> {
  const carrier = (error ?? value) as Message;
  // superagent has the body in `text`; fetch, got and undici in `body`; axios in `data`; some SDKs in `error`.
  for (const message of [carrier.response, carrier]) {
    for (const body of [message?.text, message?.body, message?.data, message?.error, message]) {
      if (body === null || body === undefined || typeof body === 'function') continue;
      if (typeof body === 'string' || ArrayBuffer.isView(body)) return body as string | Uint8Array;
      if (Symbol.asyncIterator in Object(body)) {
        if (!(body as ReadableStream).locked) return startOf(body as AsyncIterable<Uint8Array>, signal);
      } else if (body !== message && !(body instanceof Error)) return JSON.stringify(body);
    }
  }
  return undefined;
}

/** The first kilobyte, as text that any store can hold. */
export function toAnswerText(answer: Uint8Array | string): string {
  const bytes = typeof answer === 'string' ? new TextEncoder().encode(answer.slice(0, LONGEST_ANSWER)) : answer;
  // As a stream, the decoder leaves out a character that the cut has split.
  const text = new TextDecoder().decode(bytes.subarray(0, LONGEST_ANSWER), { stream: true });
  return text.replace(/(?![\n\t])\p{Control}/gu, ' ');
}

async function startOf(stream: AsyncIterable<Uint8Array | string>, signal: AbortSignal): Promise<Uint8Array> {
  // A web stream's iterator cannot be ended while it waits for a chunk, but its reader can.
  const reader = (stream as Partial<ReadableStream>).getReader?.();
  const chunks = reader ? { next: () => reader.read(), return: () => reader.cancel() } : stream[Symbol.asyncIterator]();
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  const bytes: number[] = [];
  try {
    while (bytes.length < LONGEST_ANSWER) {
      const chunk = await Promise.race([chunks.next(), aborted]);
      if (!chunk || chunk.done) break;
      const start = chunk.value.slice(0, LONGEST_ANSWER);
      bytes.push(...(typeof start === 'string' ? new TextEncoder().encode(start) : start));
    }
  } catch {
    // The body broke off, and its start is still worth keeping.
  }
  chunks.return?.().catch(() => {});
  return Uint8Array.from(bytes);
}
