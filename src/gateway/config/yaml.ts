// Parses YAML in bounded time and memory. The parser takes hundreds of bytes for each token and has no limit of its own,
// and its checks for repeated keys and for aliases take quadratic time. So those checks are made here.
import {
  type Alias,
  Composer,
  type CST,
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  type LineCounter,
  type Node,
  Parser,
} from 'yaml';
import { LARGEST_FILE } from '../files.js';

const MOST_TOKENS = 250_000;
const DEEPEST = 100;
const MOST_ANCHORS_AND_ALIASES = 10_000;

const TOO_DEEP = `is nested more than ${DEEPEST} deep; close each [ and {, or flatten it`;

// The parser's own messages may quote the file.
const SYNTAX_PROBLEMS: Record<string, string> = {
  TAB_AS_INDENT: 'is indented with a tab; use spaces',
  BAD_INDENT: 'is not valid YAML; line up the keys of one level, and close every [ and {',
  BAD_DQ_ESCAPE: 'has a backslash within double quotes; use single quotes',
  TAG_RESOLVE_FAILED: 'has a value that starts with !; put it in quotes',
};
const SYNTAX_PROBLEM = 'is not valid YAML; check the indentation, and quote a value that holds : # [ ] { } * or @';

/** The text is no YAML, or is past a limit. The message ends the sentence "the file …". */
export class YamlError extends Error {
  override readonly name = 'YamlError';
  readonly offset: number;

  constructor(problem: string, offset: number) {
    super(problem);
    this.offset = offset;
  }
}

export interface Parsed {
  /** Its aliases are within the limits, so `toJS` need not count them. */
  readonly document: Document;
  /** The aliases that follow no anchor. */
  readonly unresolved: ReadonlySet<Alias>;
}

/** Throws a `YamlError` for the first problem, since the later ones mostly follow from it. */
export function parseYaml(text: string, lines: LineCounter): Parsed {
  const composer = new Composer({ merge: true, uniqueKeys: false });
  // There is an error for each stray comma, and a stack for each of those would take far more than the parsing does.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const [document, second] = composer.compose(tokensOf(text, lines), true, text.length);
    const { errors, warnings, contents } = document as Document.Parsed;
    const error = errors[0] ?? warnings[0];
    if (error) throw new YamlError(SYNTAX_PROBLEMS[error.code] ?? SYNTAX_PROBLEM, error.pos[0]);
    if (second) throw new YamlError('holds a second document; remove the --- line', second.range[0]);
    const walk = new Walk();
    walk.measure(contents, 0);
    return { document: document as Document, unresolved: walk.unresolved };
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // Besides the open collections, the stack holds the document and the current scalar.
    if (parser.stack.length > DEEPEST + 2) throw new YamlError(TOO_DEEP, parser.offset - 1);
    // The lexer marks the start of each plain scalar with a lexeme of its own.
    if (lexeme !== '\x1f' && ++count > MOST_TOKENS) {
      const problem = `has over ${MOST_TOKENS} YAML tokens; remove what is unused, or put a long json fallback in a body`;
      throw new YamlError(problem, parser.offset - 1);
    }
  }
  yield* parser.end();
}

/** A node with its aliases expanded: about how many characters it has, and how many collections deep it is. */
interface Extent {
  readonly size: number;
  readonly depth: number;
}

const ENDLESS: Extent = { size: Infinity, depth: Infinity };

/** One pass over a document, which finds repeated keys and measures what the aliases stand for. */
class Walk {
  readonly unresolved = new Set<Alias>();
  readonly #anchors = new Map<string, { extent: Extent }>();
  #references = 0;
  #expanded = 0;

  /** `level` is the number of collections around the node. */
  measure(node: unknown, level: number): Extent {
    if (!isNode(node)) return { size: 1, depth: 0 };
    if ((isAlias(node) || node.anchor) && ++this.#references > MOST_ANCHORS_AND_ALIASES) {
      refuse(node, `has too many aliases and anchors; the most is ${MOST_ANCHORS_AND_ALIASES}`);
    }
    // An alias inside its own anchor finds it still endless.
    const anchor = { extent: ENDLESS };
    if (node.anchor) this.#anchors.set(node.anchor, anchor);
    if (isAlias(node)) anchor.extent = this.#expand(node);
    else if (isCollection(node)) anchor.extent = this.#measureItems(node.items, level + 1);
    else anchor.extent = { size: 1 + (node.source?.length ?? 0), depth: 0 };
    if (level + anchor.extent.depth > DEEPEST) refuse(node, TOO_DEEP);
    return anchor.extent;
  }

  #expand(alias: Alias): Extent {
    const extent = this.#anchors.get(alias.source)?.extent;
    if (extent === undefined) this.unresolved.add(alias);
    if (extent === ENDLESS) refuse(alias, 'has a value that contains itself; remove the alias inside its own anchor');
    this.#expanded += extent?.size ?? 0;
    if (this.#expanded > LARGEST_FILE) refuse(alias, 'has too many aliases; together they may stand for 4 MiB');
    return extent ?? { size: 1, depth: 0 };
  }

  #measureItems(items: readonly unknown[], level: number): Extent {
    const keys = new Set<unknown>();
    let size = 1;
    let depth = 0;
    for (const item of items) {
      if (isPair(item) && isScalar(item.key)) {
        if (keys.has(item.key.value)) refuse(item.key, 'has this key twice; remove one');
        keys.add(item.key.value);
      }
      for (const part of isPair(item) ? [item.key, item.value] : [item]) {
        const extent = this.measure(part, level);
        size += extent.size;
        depth = Math.max(depth, extent.depth);
      }
    }
    return { size, depth: depth + 1 };
  }
}

function refuse(node: Node, problem: string): never {
  throw new YamlError(problem, node.range?.[0] ?? 0);
}
