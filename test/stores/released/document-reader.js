// The reader of fleet documents in release 0.1.0, as esbuild bundles it, less what it does not use. Do not change it.

// src/input/readers.ts
var OptionError = class extends TypeError {
  name = 'OptionError';
  code = 'INVALID_OPTION';
  /** Which option, such as `trip.rate.ratio`. */
  path;
  /** What is wrong with it, and the way out. */
  problem;
  constructor(path, problem) {
    super(`${path || 'the options object'} ${problem}`);
    this.path = path;
    this.problem = problem;
  }
};
function refuse(value, path, wanted) {
  throw new OptionError(path, `is ${describe(value)}; give ${wanted}`);
}
function describe(value) {
  if (value === void 0) return 'missing';
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'an array';
  return isObject(value) ? 'an object' : String(value);
}
function isObject(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
function reader(wanted, accepts) {
  return (value, path) => (accepts(value) ? value : refuse(value, path, wanted));
}
function number(wanted, accepts) {
  return reader(wanted, (value) => Number.isFinite(value) && accepts(value));
}
function text(longest) {
  const wanted = `text of 1 to ${longest} characters`;
  return reader(wanted, (value) => typeof value === 'string' && value.length > 0 && value.length <= longest);
}
function oneOf(...words) {
  return reader(`one of ${words.join(', ')}`, (value) => words.includes(value));
}
var boolean = reader('true or false', (value) => typeof value === 'boolean');
function optional(read) {
  return (value, path) => (value === void 0 ? void 0 : read(value, path));
}
function list(read, wanted = 'a list') {
  return (value, path) =>
    Array.isArray(value) ? value.map((item, index) => read(item, `${path}[${index}]`)) : refuse(value, path, wanted);
}
function object(fields) {
  const names = Object.keys(fields);
  return (value, path) => {
    const given = withOnly(names, value, path);
    const result = {};
    for (const name of names) result[name] = fields[name](given[name], pathTo(name, path));
    return result;
  };
}
function withOnly(names, value, path) {
  if (!isObject(value)) refuse(value, path, `an object with ${names.join(', ')}`);
  for (const name in value) {
    if (!names.includes(name))
      throw new OptionError(pathTo(name, path), `is not an option; there are ${names.join(', ')}`);
  }
  return value;
}
function pathTo(name, path) {
  return path ? `${path}.${name}` : name;
}

// src/fleet/document.ts
var FORMAT = 1;
var NewerFormatError = class extends Error {};
var time = number('a time', () => true);
var count = number('a count', (n) => n >= 0);
var id = text(64);
var common = { epoch: count, since: time, reason: text(1e3), openings: count };
var readClosed = object({ kind: oneOf('closed'), ...common });
var readOpen = object({ kind: oneOf('open'), ...common, probeAt: time });
var readHalfOpen = object({ kind: oneOf('half-open'), ...common, checked: boolean, passed: count, failed: count });
var readState = (value, path) => {
  const kind = isObject(value) && value.kind;
  return (kind === 'open' ? readOpen : kind === 'half-open' ? readHalfOpen : readClosed)(value, path);
};
var readFailure = optional(object({ name: optional(id), code: optional(id), status: optional(count) }));
var readDocument = object({
  format: number(String(FORMAT), (format) => format === FORMAT),
  at: time,
  skew: time,
  state: readState,
  failure: readFailure,
  hold: optional(object({ state: oneOf('open', 'closed'), reason: text(1e3), since: time, until: optional(time) })),
  holdAt: time,
  accusation: optional(object({ by: id, state: readOpen, failure: readFailure })),
  streak: count,
  log: list(object({ from: time, to: time, calls: count, failures: count, slow: count })),
  members: list(object({ id, tally: count, at: time, vouchedAt: optional(time), troubledAt: optional(time) })),
  size: count,
  probeLatency: optional(count),
  queue: list(object({ id, until: time, hasFailed: boolean })),
});
function parseDocument(json) {
  const value = JSON.parse(json);
  if (isObject(value) && typeof value.format === 'number' && value.format > FORMAT) {
    throw new NewerFormatError(`the shared state has format ${value.format}, from a newer Recloser; upgrade this one`);
  }
  return readDocument(value, 'document');
}

export { parseDocument };
