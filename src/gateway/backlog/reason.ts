// Reads the service's reason for rejecting a request, which its dead entry keeps.
import { PassThrough, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { readAnswer } from '../../backlog/answer-text.js';
import type { Outcome } from '../../index.js';
import { headerValue } from '../headers.js';
import type { Answer } from '../service/answer.js';

/** A replay has its client's `Accept-Encoding`, so the answer may be compressed. */
const DECODERS = new Map<string, () => Transform>([
  ['identity', () => new PassThrough()],
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** The start of an answer's body. There is none if the body is in a coding that is not listed above. */
export async function readReason({ value }: Outcome, signal: AbortSignal): ReturnType<typeof readAnswer> {
  const answer = value as Answer;
  const decoder = DECODERS.get(headerValue(answer.headers, 'content-encoding')?.toLowerCase() ?? 'identity')?.();
  if (!decoder) return undefined;
  const reading = readAnswer({ value: decoder }, signal);
  const end = (): void => void decoder.end();
  answer.copyTo({ data: (chunk) => decoder.write(chunk), end, fail: end });
  return reading.finally(() => decoder.destroy());
}
