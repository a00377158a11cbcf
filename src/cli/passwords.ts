/**
 * An error may quote a word of the command line, which may be a URL with a password.
 * Only those words are changed, since a pattern could not tell where one ends in a sentence.
 */
export function withoutPasswords(message: string): string {
  // Of `--flag=value`, the value may be quoted alone. The longest go first, since one may begin with another.
  const typed = process.argv.slice(2).flatMap((word) => [word, word.replace(/^--[^=]+=/, '')]);
  const longestFirst = typed.toSorted((a, b) => b.length - a.length);
  return longestFirst.reduce((text, word) => text.replaceAll(word, () => masked(word)), message);
}

/** It may be no valid URL, so everything that could be a part of the password goes. */
function masked(word: string): string {
  return word.replace(/(?<=password=).+/is, '…').replace(/(:\/\/|:).*@/s, '$1…@');
}
