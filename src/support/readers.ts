/** An option is unknown, missing or out of range. */
export class OptionError extends TypeError {
  override readonly name = 'OptionError';
  readonly code = 'INVALID_OPTION';
  /** Which option, such as `trip.rate.ratio`. */
  readonly path: string;
  /** What is wrong with it, and the way out. */
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(`${path || 'the options object'} ${problem}`);
    this.path = path;
    this.problem = problem;
  }
}

/** Takes an option as the user gave it, and returns it typed or throws an `OptionError`. */
export type Reader<T> = (value: unknown, path: string) => T;

export function refuse(value: unknown, path: string, wanted: string): never {
  throw new OptionError(path, `is ${describe(value)}; give ${wanted}`);
}

function describe(value: unknown): string {
  if (value === undefined) return 'missing';
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'an array';
  return isObject(value) ? 'an object' : String(value);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function reader<T>(wanted: string, accepts: (value: unknown) => boolean): Reader<T> {
  return (value, path) => (accepts(value) ? (value as T) : refuse(value, path, wanted));
}

export function number(wanted: string, accepts: (value: number) => boolean): Reader<number> {
  return reader(wanted, (value) => Number.isFinite(value) && accepts(value as number));
}

export function integer(min: number, max: number): Reader<number> {
  return number(`a whole number from ${min} to ${max}`, (n) => Number.isInteger(n) && n >= min && n <= max);
}

export function text(longest: number): Reader<string> {
  const wanted = `text of 1 to ${longest} characters`;
  return reader(wanted, (value) => typeof value === 'string' && value.length > 0 && value.length <= longest);
}

export function oneOf<Word extends string>(...words: Word[]): Reader<Word> {
  return reader(`one of ${words.join(', ')}`, (value) => words.includes(value as Word));
}

export function callback<T>(): Reader<T> {
  return reader('a function', (value) => typeof value === 'function');
}

export const duration = number('milliseconds, more than 0', (ms) => ms > 0);
export const delay = number('milliseconds, 0 or more', (ms) => ms >= 0);
export const fraction = number('a fraction above 0 and up to 1, such as 0.5', (share) => share > 0 && share <= 1);
export const boolean = reader<boolean>('true or false', (value) => typeof value === 'boolean');

export function optional<T>(read: Reader<T>): Reader<T | undefined> {
  const readIfGiven: Reader<T | undefined> = (value, path) => (value === undefined ? undefined : read(value, path));
  return Object.assign(readIfGiven, { isOptional: true });
}

/** Reads `standard` in place of a missing value. */
export function defaulted<T>(read: Reader<T>, standard: unknown): Reader<T> {
  return (value, path) => read(value === undefined ? standard : value, path);
}

export function list<T>(read: Reader<T>, wanted = 'a list'): Reader<T[]> {
  return (value, path) =>
    Array.isArray(value) ? value.map((item, index) => read(item, `${path}[${index}]`)) : refuse(value, path, wanted);
}

/** Reads an object that has no fields but these. */
export function object<T>(fields: { [K in keyof T]: Reader<T[K]> }): Reader<T> {
  const names = Object.keys(fields) as (keyof T & string)[];
  const readers = names.map((name) => ({ name, read: fields[name], isOptional: 'isOptional' in fields[name] }));
  const blank = Object.fromEntries(names.map((name) => [name, undefined])) as T;
  return (value, path) => {
    const given = withOnly(names, value, path);
    const result = { ...blank };
    for (const { name, read, isOptional } of readers) {
      const field = given[name];
      if (field !== undefined || !isOptional) result[name] = read(field, pathTo(name, path));
    }
    return result;
  };
}

/** Takes an object that has no fields but those named, and leaves them to be read. */
function withOnly(names: readonly string[], value: unknown, path: string): Record<string, unknown> {
  if (!isObject(value)) refuse(value, path, `an object with ${names.join(', ')}`);
  for (const name in value) {
    if (!names.includes(name))
      throw new OptionError(pathTo(name, path), `is not an option; there are ${names.join(', ')}`);
  }
  return value;
}

function pathTo(name: string, path: string): string {
  return path ? `${path}.${name}` : name;
}
