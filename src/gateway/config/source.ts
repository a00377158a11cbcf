import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, type Scalar } from 'yaml';
import type { Environment } from '../service/proxy.js';
import type { Mistake, Path } from './mistakes.js';
import { type Parsed, parseYaml, YamlError } from './yaml.js';

// YAML would take the braces of `{ token: ${TOKEN} }` for its own, so private-use characters stand in for them.
const TYPED_VARIABLE = /\$\{([^{}\n]*)\}/g;
const MASKED_VARIABLE = /(\$?)\$\uE000([^\uE000\uE001]*)\uE001/g;

/** Under these keys `007` and `1.10` are text, and stay as typed. */
const TEXT_KEYS = new Set<unknown>(['token', 'readToken', 'body', 'service', 'name', 'secret', 'prefix']);

/** So are all the values directly inside these. */
const TEXT_PARENTS = new Set<unknown>(['headers', 'secret']);

/** For a place in a route's `fallback` or its backlog's `answer`, the key of that answer under which it lies. */
function answerKeyOf(path: Path): PropertyKey | undefined {
  if (path[2] === 'fallback') return path[3];
  return path[2] === 'backlog' && path[3] === 'answer' ? path[4] : undefined;
}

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
  readonly #parsed: Parsed | undefined;
  readonly #env: Environment;

  constructor(text: string, env: Environment) {
    this.#env = env;
    // YAML allows a lone CR as a line's end, and this parser does not.
    const masked = text.replace(/\r\n?/g, '\n').replace(TYPED_VARIABLE, (_, inside) => `$\uE000${inside}\uE001`);
    try {
      this.#parsed = parseYaml(masked, this.#lines);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      const { line } = this.#lines.linePos(error.offset);
      const typed = masked.slice(this.#lines.lineStarts[line - 1]).split('\n', 1)[0] ?? '';
      const pasted = PASTED.find(([pattern]) => pattern.test(typed))?.[1];
      this.mistakes.push({ path: [], problem: pasted ?? error.message, line });
      return;
    }
    const { document } = this.#parsed;
    this.#visit(document.contents, []);
    try {
      if (this.mistakes.length === 0) this.data = document.toJS({ maxAliasCount: -1 });
    } catch {
      this.mistakes.push({ path: [], problem: 'has a << that merges no mapping' });
    }
  }

  /** The line of `path`, or of as much of it as the file has. */
  lineOf(path: Path): number {
    let node: unknown = this.#parsed?.document.contents;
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
    else if (isAlias(node) && this.#parsed?.unresolved.has(node)) {
      this.mistakes.push({ path, problem: 'starts with * but follows no anchor; put it in quotes' });
    }
  }

  #visitPair({ key, value }: Pair, parent: Path): void {
    const path = [...parent, String(key)];
    // In `{ keys: ONE, TWO }` and in `{ token:ONE }`, YAML takes a secret for a key. So such a key is never named.
    if (value === null && parent[3] !== 'json') {
      const problem =
        'has a value without a key; put a list in [ ], a space after each colon, and quotes around a comma';
      this.mistakes.push({ path: parent, problem, line: this.lineOf(path) });
    } else if (String(key).search(MASKED_VARIABLE) < 0) this.#visit(value, path);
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
    const isJson = answerKeyOf(path) === 'json';
    const isText = !isJson && (TEXT_KEYS.has(path.at(-1)) || TEXT_PARENTS.has(path.at(-2)));
    if (isText && value !== null) return source;
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      this.mistakes.push({ path, problem: 'is too large a number to keep exactly; put it in quotes' });
    }
    return value;
  }

  /** A value that came from a file, as a secret often does, has that file's line end. Only an answer's text keeps it. */
  #variable(name: string, path: Path): string | undefined {
    const value = this.#env[name];
    const isContent = answerKeyOf(path) === 'body' || answerKeyOf(path) === 'json';
    return !isContent && value?.match(/[\r\n]/) ? value.trim() : value;
  }

  #fill(variable: string, path: Path): string {
    const [, name, standard] = /^(\w+)(?::-(.*))?$/.exec(variable) ?? [];
    const value = name && (this.#variable(name, path) || standard);
    if (value !== undefined) return value;
    const problem = name
      ? `needs the environment variable ${name}, which is empty or not set; set it, or write \${${name}:-default}`
      : `has a \${…} that names no variable; write \${NAME}, or $\${ for the characters themselves`;
    this.mistakes.push({ path, problem });
    return '';
  }
}
