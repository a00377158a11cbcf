/** A place in the config, such as `['routes', 0, 'path']`. */
export type Path = readonly PropertyKey[];

/** One thing that is wrong with a config. It never quotes text from it but keys, since a value may be a secret. */
export interface Mistake {
  readonly path: Path;
  /** Ends the sentence that the path begins, and gives the way out. */
  readonly problem: string;
  /** Given where the path cannot tell it. */
  readonly line?: number | undefined;
}

/** A config cannot be used. The message has a line for each mistake. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';

  constructor(file: string, mistakes: readonly Mistake[]) {
    const inOrder = mistakes.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
    const lines = inOrder.map(({ path, problem, line }) => {
      return `${file}${line === undefined ? '' : `:${line}`}: ${spell(path) || 'the file'} ${problem}`;
    });
    super(lines.join('\n'));
  }
}

function spell(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '');
}

/** The way out for a word that is none of `known`: the one that it resembles, or else all of them. */
export function suggest(word: string, known: readonly string[]): string {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_]/g, '');
  const typed = plain(word);
  const away = (other: string): number => editDistance(typed, plain(other));
  const [nearest] = known
    .filter((other) => Math.abs(plain(other).length - typed.length) <= 2)
    .filter((other) => away(other) <= Math.min(2, word.length / 2))
    .sort((a, b) => away(a) - away(b));
  return nearest === undefined ? `give one of ${known.join(', ')}` : `did you mean ${nearest}?`;
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < to.length; j++) {
      const replaced = (above[j] as number) + (from[i] === to[j] ? 0 : 1);
      row.push(Math.min(replaced, (above[j + 1] as number) + 1, (row[j] as number) + 1));
    }
    above = row;
  }
  return above[to.length] as number;
}
