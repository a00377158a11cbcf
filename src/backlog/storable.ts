// The compile-time side of the check in `payload.ts`.

/**
 * What `send` and `enqueue` take, for a backlog of `T`: a `T` without a `Date`, a `Map`, a bigint, a function or anything
 * else that JSON would change. `unknown` and type parameters pass, and are checked when the program runs.
 */
export type Storable<T> = [Objection<T>] extends [never] ? T : T & Checked<T>;

/**
 * It is `never` for a `T` that can be stored. While `T` has a type parameter, the compiler cannot decide the condition.
 * It then goes by the branch that is not `any`, which is what lets generic code compile.
 */
// biome-ignore lint/suspicious/noExplicitAny: no other type is left out of an undecided condition
type Objection<T> = [T] extends [Checked<T>] ? never : any;

type Checked<T> = T extends Uint8Array ? T : Json<T>;

/** `T`, with `NotJson` in place of each part that JSON would change. The instance of a class is known by its methods. */
type Json<T> = unknown extends T
  ? T
  : T extends string | number | boolean | null | undefined
    ? T
    : T extends
          | bigint
          | symbol
          | Date
          | ReadonlySet<unknown>
          | ReadonlyMap<unknown, unknown>
          | ((...args: never) => unknown)
      ? NotJson
      : T extends readonly (infer Item)[]
        ? readonly Json<Item>[]
        : { [Field in keyof T]: Json<T[Field]> };

/** No value has this type. Its field is the compiler's error message. */
interface NotJson {
  readonly 'JSON would change this value; give a string, a number, an array or a plain object': never;
}
