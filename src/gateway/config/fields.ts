// The kinds of field that the config has, each with its messages and its form in the JSON Schema.
import { z } from 'zod';
import { type Mistake, type Path, suggest } from './mistakes.js';
import { readBodySize, readDuration, readListenAddress, readSize, readSubnet, ValueError } from './values.js';

const VARIABLE = { type: 'string', pattern: '\\$\\{.+\\}' };
const MEASURE = { type: 'string', pattern: '^\\d*\\.?\\d+ ?[A-Za-z]+$' };

function complaint(input: unknown, wayOut: string): string {
  if (input === undefined) return `is missing; ${wayOut}`;
  return input === null || input === '' ? `is empty; ${wayOut}` : `is not valid; ${wayOut}`;
}

/** The error option of a schema, for a value of the wrong kind. */
export function wanting(wanted: string): { error: (issue: { input?: unknown }) => string } {
  return { error: ({ input }) => complaint(input, `give ${wanted}`) };
}

/** A single value, read from its text, so that it means the same typed, quoted or taken from a variable. */
export function scalar<T>(read: (text: string) => T, ...forms: object[]) {
  return z
    .unknown()
    .meta({ anyOf: [...forms, VARIABLE] })
    .transform((input, context) => {
      try {
        return read(input === undefined || typeof input === 'object' ? '' : String(input));
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        context.addIssue({ code: 'custom', message: complaint(input, error.message) });
        return z.NEVER;
      }
    });
}

/** Text that matches `pattern`. */
export function text(wanted: string, pattern = /\S/) {
  return scalar(
    (typed) => {
      if (pattern.test(typed)) return typed;
      throw new ValueError(`give ${wanted}`);
    },
    { type: 'string' },
  );
}

/** A mapping with no keys but these. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      // For unknown keys, the message carries the known ones, from which `mistakesOf` makes its suggestions.
      issue.code === 'unrecognized_keys'
        ? keys.join()
        : complaint(issue.input, `give a mapping with ${keys.join(', ')}`),
  });
}

/** A field with a short form, and a long one that is a mapping. */
export function either<Short extends z.ZodType, Long extends z.ZodType>(short: Short, long: Long) {
  return z.union([short, long]);
}

/** One value, or a list of them. */
export function oneOrMore<Item extends z.ZodType>(item: Item, wanted: string) {
  return z.union([item, z.array(item).min(1, `is empty; give ${wanted}`)]);
}

export function readNumber(typed: string): number {
  if (/^-?(\d+(_\d{3})*)?\.?\d+$|^\d+(_\d{3})+$/.test(typed.trim())) return Number(typed.replaceAll('_', ''));
  throw new ValueError('give a number, such as 5 or 0.5');
}

function readBoolean(typed: string): boolean {
  if (/^(true|yes|on)$/i.test(typed)) return true;
  if (/^(false|no|off)$/i.test(typed)) return false;
  throw new ValueError('give true or false');
}

export const number = scalar(readNumber, { type: 'number' });
export const boolean = scalar(readBoolean, { type: 'boolean' });
export const duration = scalar(readDuration, MEASURE);
export const durationOrZero = scalar((typed) => (typed === '0' ? 0 : readDuration(typed)), MEASURE, { const: 0 });
export const timeout = scalar((typed) => (typed === 'false' ? false : readDuration(typed)), MEASURE, { const: false });
export const size = scalar(readSize, MEASURE);
export const bodySize = scalar(readBodySize, MEASURE);
export const address = scalar(readListenAddress, { type: 'string' }, { type: 'integer' });
export const subnet = scalar(readSubnet, { type: 'string' });

/** What is wrong with a value in the form that it has: the long one, if it is a mapping or list that this form takes. */
function meantForm({ input, errors: [short = [], long = []] }: z.core.$ZodIssueInvalidUnion): z.core.$ZodIssue[] {
  const isOtherKind = long.some(({ code, path }) => code === 'invalid_type' && path.length === 0);
  return typeof input === 'object' && !isOtherKind ? long : short;
}

/** What zod found, as mistakes. It needs issues that report their input. */
export function mistakesOf(issues: readonly z.core.$ZodIssue[], parent: Path = []): Mistake[] {
  return issues.flatMap((issue): Mistake[] => {
    const path = [...parent, ...issue.path];
    switch (issue.code) {
      case 'unrecognized_keys':
        return issue.keys.map((key) => ({
          path: [...path, key],
          problem: `is not an option; ${suggest(key, issue.message.split(','))}`,
        }));
      case 'invalid_union':
        return mistakesOf(meantForm(issue), path);
      case 'invalid_key':
        return mistakesOf(issue.issues, path);
      default:
        return [{ path, problem: issue.message }];
    }
  });
}

export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const OURS_TO_SET = /^(connection|content-length|expect|keep-alive|te|trailer|transfer-encoding|upgrade)$/i;

export const file = text("a file's path");
export const headerValue = text('one line of ASCII text', /^[\t -~]+$/);
export const headerName = z
  .string()
  .regex(TOKEN, "is not a header's name; use letters, digits and hyphens")
  .refine((name) => !OURS_TO_SET.test(name), 'is set by the gateway for each message; remove it');
/** A value that may be a secret: text, or the variable or the file that holds it. */
export const valueSource = either(headerValue, section({ env: text("a variable's name", /^\w+$/), file }).partial());
