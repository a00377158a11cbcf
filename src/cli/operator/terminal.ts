// Entries hold what clients sent, and a terminal obeys the control characters in whatever it is shown.
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** One line, with control characters spelt out as in JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** JSON leaves some control characters as they are. Spelt out, they parse to the same value. */
export function printableJson(value: object): string {
  return JSON.stringify(value, undefined, 2).split('\n').map(printable).join('\n');
}

/** The lines of a table. Nothing is cut short, since names and ids are there to be copied. */
export function table(rows: readonly (readonly (string | number | undefined)[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  const widths = (cells[0] ?? []).map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const padded = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)));
  return padded.map((row) => row.join('  ').trimEnd());
}

/** Text as one word of a command that is there to be pasted. */
export function shellWord(text: string): string {
  return /^[\w:/.,@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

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
