// Picks, from the declarations that tsc wrote, those that the public types need.
//
// tsc declares all that a module exports. `permit.d.ts` has the public type `Permit`, and also the function `acquire`,
// whose argument is a circuit's `Core`. To ship that file whole is to ship the declarations of every part of a circuit.
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { declarationOf } from './package-files.js';

// tsc starts each statement at the left margin, below its comments, and writes each import on one line.
const STATEMENT_START = /(?<=[;}]\r?\n)(?=(?:\/\*(?:[^*]|\*(?!\/))*\*\/\r?\n)*[a-z])/;
const COMMENT = /\/\*.*?\*\//gs;
const NAME_LIST = /^((?:import|export)(?: type)?) \{ (.+?),? \} from (['"](.+)['"]);/m;
const DECLARATION = /^(?:export )?(?:declare )?(?:abstract )?(?:class|interface|type|function|const) (\w+)/m;
const INLINE_IMPORT = /import\(['"](\..+?)['"]\)\.(\w+)/g;

/** The text of each declaration file that `entries` need, by its path, without the statements that they do not need. */
export function publicDeclarations(entries) {
  const files = new Map();
  const statementsOf = (file) => files.get(file) ?? files.set(file, readStatements(file)).get(file);
  const needed = new Set(entries.flatMap(statementsOf));
  for (const { uses } of needed) {
    for (const { file, name } of uses) {
      for (const statement of statementsOf(file)) if (statement.name === name) needed.add(statement);
    }
  }
  const textIfNeeded = (statement) => (needed.has(statement) || !statement.name ? statement.text : '');
  return [...files].map(([file, statements]) => [file, statements.map(textIfNeeded).join('')]);
}

/** Each has its `text`, the `name` that it declares, if any, and the names that it `uses`, each with its file. */
function readStatements(file) {
  const fileOf = (specifier) => declarationOf(posix.join(posix.dirname(file), specifier));
  const texts = readFileSync(file, 'utf8').split(STATEMENT_START);
  return texts.flatMap((text) => {
    const code = text.replace(COMMENT, '');
    const [, keywords, list, quoted, specifier] = code.match(NAME_LIST) ?? [];
    if (list) {
      // A list becomes one statement for each name, so that each can be left out by itself.
      return list.split(', ').map((item) => {
        const [original, name = original] = item.replace(/^type /, '').split(' as ');
        const uses = specifier.startsWith('.') ? [{ file: fileOf(specifier), name: original }] : [];
        return { text: `${keywords} { ${item} } from ${quoted};\n`, name, uses };
      });
    }
    // Any word may be a name. One that is not, such as a property's, at worst keeps a statement too many.
    const words = [...new Set(code.match(/\w+/g))].map((name) => ({ file, name }));
    const imported = [...code.matchAll(INLINE_IMPORT)].map(([, from, name]) => ({ file: fileOf(from), name }));
    return { text, name: code.match(DECLARATION)?.[1], uses: [...words, ...imported] };
  });
}
