import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseDocument,
  type Scalar,
} from 'yaml';
import type { Environment } from '../service/proxy.js';
import type { Mistake, Path } from './mistakes.js';

// YAML would take the braces of `{ token: ${TOKEN} }` for its own, so private-use characters stand in for them.
const TYPED_VARIABLE = /\$\{([^{}\n]*)\}/g;
const MASKED_VARIABLE = /(\$?)\$\uE000(.*?)\uE001/g;

/** Under these keys `007` and `1.10` are text, and stay as typed. */
const TEXT_KEYS = new Set<unknown>(['token', 'body', 'service', 'name']);

// The parser's own messages may quote the file.
const SYNTAX_PROBLEMS: Record<string, string> = {
  TAB_AS_INDENT: 'is indented with a tab; use spaces',
  DUPLICATE_KEY: 'has this key twice; remove one',
  MULTIPLE_DOCS: 'holds a second document; remove the --- line',
  BAD_INDENT: 'is not valid YAML; line up the keys of one level, and close every [ and {',
  BAD_DQ_ESCAPE: 'has a backslash within double quotes; use single quotes',
  TAG_RESOLVE_FAILED: 'has a value that starts with !; put it in quotes',
};
const SYNTAX_PROBLEM = 'is not valid YAML; check the indentation, and quote a value that holds : # [ ] { } * or @';

/** Characters that get into a config when it is copied from a web page. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/\u00A0/, 'has a no-break space, which YAML takes for a letter; type a plain one'],
  [/^```/, 'has a Markdown fence; remove the ``` lines'],
];

/** The text of a config as data, with its variables filled in, and the line of each part. */
export class Source {
  /** Missing if there are `mistakes`. */
  readonly data: unknown;
  readonly mistakes: Mistake[] = [];
  /** The values that had a variable in them, as filled in. */
  readonly filled = new Set<string>();
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #env: Environment;

  constructor(text: string, env: Environment) {
    this.#env = env;
    // YAML allows a lone CR as a line's end, and this parser does not.
    const masked = text.replace(/\r\n?/g, '\n').replace(TYPED_VARIABLE, (_, inside) => `$\uE000${inside}\uE001`);
    this.#document = parseDocument(masked, { lineCounter: this.#lines, prettyErrors: false, merge: true });

    // The errors after the first mostly follow from it.
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    if (error) {
      const { line } = this.#lines.linePos(error.pos[0]);
      const pasted = PASTED.find(([pattern]) => pattern.test(masked.split('\n')[line - 1] ?? ''))?.[1];
      this.mistakes.push({ path: [], problem: pasted ?? SYNTAX_PROBLEMS[error.code] ?? SYNTAX_PROBLEM, line });
      return;
    }
    this.#visit(this.#document.contents, []);
    try {
      if (this.mistakes.length === 0) this.data = this.#document.toJS({ maxAliasCount: 10_000 });
    } catch {
      this.mistakes.push({ path: [], problem: 'has too many aliases, or a << that merges no mapping' });
    }
  }

  /** The line of `path`, or of as much of it as the file has. */
  lineOf(path: Path): number {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => String(key) === step) : undefined;
      const start = isSeq(node) ? node.items[step as number] : pair?.key;
      if (!isNode(start)) break;
      offset = start.range?.[0] ?? offset;
      node = pair ? pair.value : start;
    }
    return this.#lines.linePos(offset).line;
  }

  #visit(node: unknown, path: Path): void {
    if (isMap(node)) for (const pair of node.items) this.#visitPair(pair, path);
    else if (isSeq(node)) for (const [index, item] of node.items.entries()) this.#visit(item, [...path, index]);
    else if (isScalar(node)) node.value = this.#valueOf(node, path);
    else if (isAlias(node) && !node.resolve(this.#document)) {
      this.mistakes.push({ path, problem: 'starts with * but follows no anchor; put it in quotes' });
    }
  }

  #visitPair({ key, value }: Pair, parent: Path): void {
    const path = [...parent, String(key)];
    if (String(key).search(MASKED_VARIABLE) < 0) this.#visit(value, path);
    else
      this.mistakes.push({
        path: parent,
        problem: `has a \${…} in a key; only values take one`,
        line: this.lineOf(path),
      });
  }

  /** Variables are filled in after parsing, so that no value of theirs can change the file's structure. */
  #valueOf({ value, source }: Scalar, path: Path): unknown {
    if (typeof value === 'string') {
      const text = value.replace(MASKED_VARIABLE, (_, escaped, inside) =>
        escaped ? `\${${inside}}` : this.#fill(inside, path),
      );
      if (text !== value) this.filled.add(text);
      return text;
    }
    const isJson = path[2] === 'fallback' && path[3] === 'json';
    const isText = !isJson && (TEXT_KEYS.has(path.at(-1)) || path.at(-2) === 'headers');
    if (isText && value !== null) return source;
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      this.mistakes.push({ path, problem: 'is too large a number to keep exactly; put it in quotes' });
    }
    return value;
  }

  #fill(variable: string, path: Path): string {
    const [, name, standard] = /^(\w+)(?::-(.*))?$/.exec(variable) ?? [];
    const value = name && (this.#env[name] || standard);
    if (value !== undefined) return value;
    const problem = name
      ? `needs the environment variable ${name}, which is empty or not set; set it, or write \${${name}:-default}`
      : `has a \${…} that names no variable; write \${NAME}, or $\${ for the characters themselves`;
    this.mistakes.push({ path, problem });
    return '';
  }
}
