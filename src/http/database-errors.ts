// The errors by which a healthy database, or a gRPC service, declines one request: a broken constraint, bad input, a
// deadlock or a missing record. Any code that is not listed here is a failure. That includes a server that is starting,
// full, read-only or unreachable, and the errors of sign-in, permission and schema.
import { causeOf, DEEPEST_CAUSE, type ErrorFacts, matches } from './causes.js';

/** What an error of a database's client says. */
export interface DatabaseError {
  /** The database's own code, such as `23505`, `ER_DUP_ENTRY` or `WRONGTYPE`. */
  readonly code: string;
  /** Who declined the request, if that is all that happened. A client does so before it sends anything. */
  readonly declinedBy: 'server' | 'client' | undefined;
}

/** One family of errors. */
interface Family {
  /** Tells its errors from all others. A code alone cannot, since any library may use the same one. */
  readonly has: (error: ErrorFacts) => boolean;
  readonly code: (error: ErrorFacts) => unknown;
  /** What `declined` is matched against, if that is not the code. */
  readonly subject?: (error: ErrorFacts) => unknown;
  /** Without it, every error of the family is a declined request. */
  readonly declined?: RegExp;
  readonly by?: 'client';
}

const anyOf = (...patterns: (string | number)[]): RegExp => new RegExp(`^(?:${patterns.join('|')})$`, 's');

const POSTGRES = anyOf(
  '23...|44000', // a constraint, or a view's check
  '(?!2200H)22...|21000', // bad input, but for a sequence that has run out
  '4000[12]|40P01', // a serialization failure or a deadlock
  'P000[123]', // a function raised an exception, or found no row or too many
  '25P02', // an earlier statement of the transaction failed
);

const MYSQL = anyOf(
  '1022|1062|1169|1586', // a duplicate key
  '1216|1217|1451|1452', // a foreign key
  '1048|1364|1369|3819|4025', // NOT NULL, or a check
  '1242|1264|1265|1292|1365|1366|1406|1411|1690|3140|3141', // bad input
  '1020|1213', // a write conflict or a deadlock
  '1329|1644', // a routine found no row, or signalled an error
);

const MISSING_OR_CHANGED =
  /(NoResult|EmptyResult|(Entity|Document)NotFound|OptimisticLock(VersionMismatch)?|^Version)Error$/;

const FAMILIES: readonly Family[] = [
  // pg, postgres.js, Supabase, and Bun, which has the code in `errno`. Knex and MikroORM keep the driver's fields.
  {
    has: ({ severity, name, code, errno }) =>
      (typeof severity === 'string' || matches(name, /^Postg(res|rest)Error$/)) &&
      matches(errno ?? code, /^[\dA-Z]{5}$/),
    code: ({ code, errno }) => errno ?? code,
    declined: POSTGRES,
  },
  // mysql2, mysql and mariadb
  {
    has: ({ sqlState, errno }) => typeof sqlState === 'string' && typeof errno === 'number',
    code: ({ code, errno }) => code ?? errno,
    subject: ({ errno }) => errno,
    declined: MYSQL,
  },
  // ioredis, node-redis and Upstash. `ERR` also begins the errors of sign-in and of too many clients.
  {
    has: (error) => isA(error, /^(ReplyError|ErrorReply|UpstashError)$/),
    code: ({ message }) => /^[A-Z]+\b/.exec(String(message))?.[0],
    subject: ({ message }) => message,
    declined: anyOf(
      '(WRONGTYPE|BUSYKEY|BUSYGROUP|NOGROUP|NOSCRIPT) .*',
      'ERR (no such key|syntax error|wrong number of arguments|invalid (expire time|cursor|longitude)).*',
      'ERR (The ID specified in XADD|Invalid stream ID|increment (or decrement )?would).*',
      String.raw`ERR (?!DB index)[\w ]*(out of range|not (an integer|a (valid )?float)).*`,
    ),
  },
  // MongoDB, also through Mongoose
  {
    has: ({ name, code }) => matches(name, /^Mongo(Server|(Client)?BulkWrite)?Error$/) && typeof code === 'number',
    code: ({ code }) => code,
    declined: anyOf(
      '11000|11001|121', // a duplicate key, or a collection's validator
      '2|9|14|28|40|52|66|10334|51091', // bad input
      '112', // a write conflict
      '47', // no matching document
    ),
  },
  // Prisma passes on the database's code for a raw query, and for an error that it has no code for.
  {
    has: ({ name, code }) =>
      name === 'PrismaClientUnknownRequestError' ||
      (name === 'PrismaClientKnownRequestError' && matches(code, /^P20(10|39)$/)),
    // The message may begin with the caller's source, so only the code that stands before the database's message is read.
    code: ({ message, meta }) =>
      (meta as ErrorFacts | undefined)?.code ?? /\bcode: [`"]?(\w{4,5})\W+message: /i.exec(String(message))?.[1],
    declined: anyOf(POSTGRES.source, MYSQL.source),
  },
  {
    has: ({ name }) => name === 'PrismaClientKnownRequestError',
    code: ({ code }) => code,
    declined: anyOf(
      'P200[234]|P201[14]', // a constraint
      'P200[0567]|P201[239]|P202[03]|P2033', // bad input
      'P2034', // a write conflict or a deadlock
      'P2001|P201[578]|P2025', // a missing record
    ),
  },
  // gRPC
  {
    has: ({ code, details, metadata }) => typeof code === 'number' && details !== undefined && Boolean(metadata),
    code: ({ code, message }) => /^\d+ ([A-Z_]+):/.exec(String(message))?.[1] ?? code,
    subject: ({ code }) => code,
    declined: anyOf(
      '3|9|11', // INVALID_ARGUMENT, FAILED_PRECONDITION and OUT_OF_RANGE
      '5|6|10', // NOT_FOUND, ALREADY_EXISTS and ABORTED
    ),
  },
  // The errors by which Kysely, Sequelize, TypeORM and Mongoose say that a record is missing, or that another writer changed it
  {
    has: (error) => isFromOrm(error) && matches(classNameOf(error), MISSING_OR_CHANGED),
    code: classNameOf,
  },
  // Drizzle's `tx.rollback()` throws this, and the server has carried the rollback out.
  {
    has: ({ name, message }) => name === 'DrizzleError' && message === 'Rollback',
    code: ({ message }) => message,
  },
  // Input that an ORM will not send
  {
    has: (error) =>
      isFromOrm(error) && matches(classNameOf(error), /^(PrismaClient|Sequelize)?ValidationError$|^CastError$/),
    code: classNameOf,
    by: 'client',
  },
];

/** What a database's client says in an error, or in one that it wraps. Never throws. */
export function databaseErrorOf(error: unknown): DatabaseError | undefined {
  try {
    let link = error as ErrorFacts | undefined;
    for (let depth = 0; typeof link === 'object' && link !== null && depth <= DEEPEST_CAUSE; depth++) {
      const facts = link;
      const family = FAMILIES.find(({ has }) => has(facts));
      if (family) return read(facts, family);
      link = causeOf(facts);
    }
  } catch {
    // A getter threw, as on a strict proxy.
  }
  return undefined;
}

function read(error: ErrorFacts, family: Family): DatabaseError {
  const { code, subject = code, declined, by = 'server' } = family;
  const isDeclined = declined?.test(String(subject(error))) ?? true;
  return { code: String(code(error) ?? error.name), declinedBy: isDeclined ? by : undefined };
}

function isFromOrm(error: ErrorFacts): boolean {
  return isA(error, /^(PrismaClient\w+|Sequelize\w+|TypeORMError|MongooseError|NoResultError)$/);
}

/** Whether the error's name matches, or that of one of its classes. */
function isA(error: ErrorFacts, name: RegExp): boolean {
  for (let link = error; link; link = Object.getPrototypeOf(link)) {
    if (matches(link.constructor?.name, name)) return true;
  }
  return matches(error.name, name);
}

/** Some libraries leave `name` as it is inherited. */
function classNameOf(error: ErrorFacts): unknown {
  return error.name === 'Error' ? error.constructor.name : error.name;
}
