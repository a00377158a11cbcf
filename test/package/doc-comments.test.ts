// Reads the declarations that tsc wrote, which are what an editor shows, and whose layout is regular.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).flatMap((subpath) => subpath.default ?? []);

const DECLARATION = /^(?:export )?(?:declare )?(?:abstract )?(?:class|interface|type|function|const) (\w+)/;
const MEMBER = /^ {4}(?:(?:readonly|static|abstract|get) )*(?!constructor)(\w+)\??[:(<]/;

const read = (file) => readFileSync(file.replace(/\.js$/, '.d.ts'), 'utf8');

/** The lines that declare `name` and its members, own or inherited, wherever `file` got it from. */
function declarationsOf(name, file) {
  const text = read(file);
  const from = text.match(new RegExp(`^(?:import|export) (?:type )?{[^}]*\\b${name}\\b[^}]*} from '(\\..*)'`, 'm'));
  if (from) return declarationsOf(name, join(dirname(file), from[1]));

  // A type alias, such as a union, is explained as a whole.
  const hasMembers = !new RegExp(`^(export )?type ${name}\\b`, 'm').test(text);
  let owner: string | undefined;
  return text.split('\n').flatMap((line, index, lines) => {
    const declared = line.match(DECLARATION)?.[1];
    owner = declared ?? owner;
    const member = hasMembers && line.match(MEMBER)?.[1];
    if (owner !== name || !(declared || member)) return [];
    const own = {
      label: `${file}: ${name}${member ? `.${member}` : ''}`,
      hasComment: lines[index - 1]?.endsWith('*/'),
    };
    const base = line.match(/^export interface \w+(?:<.*?>)? extends (\w+)/)?.[1];
    return [own, ...(base ? declarationsOf(base, file).slice(1) : [])];
  });
}

function namesOf(entry) {
  const text = read(entry);
  const listed = [...text.matchAll(/^export (?:type )?{(.*?)}/gm)].flatMap(([, list]) => list.match(/\w+/g) ?? []);
  const declared = text
    .split('\n')
    .flatMap((line) => (line.startsWith('export') && line.match(DECLARATION)?.[1]) || []);
  return [...listed.filter((word) => word !== 'type'), ...declared];
}

test.each(entries)('every name that %s exports has a doc comment, as has each of its members', (entry) => {
  const found = namesOf(entry).map((name) => declarationsOf(name, entry));
  expect(found).not.toEqual([]);
  expect(found).not.toContainEqual([]);
  expect(found.flat().flatMap(({ label, hasComment }) => (hasComment ? [] : label))).toEqual([]);
});
