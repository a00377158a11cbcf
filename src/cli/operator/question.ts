// Asks the person at the terminal before a change that cannot be undone.
import { createInterface } from 'node:readline';

/** Some CI runners give a job a terminal, at which nobody would answer. */
export function canAsk(): boolean {
  return [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY) && !process.env.CI;
}

export async function isYes(question: string): Promise<boolean> {
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
