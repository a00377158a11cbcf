// The types of `proxy`: its options, and the client that it gives.
import type { ProtectOptions } from './protect.js';

type AnyFunction = (...args: never[]) => unknown;

type Overload = [args: unknown[], result: unknown];

/** A function's last eight overloads. TypeScript matches only a fixed number, and repeats the first if there are fewer. */
type OverloadsOf<Method> = Method extends {
  (...args: infer A1): infer R1;
  (...args: infer A2): infer R2;
  (...args: infer A3): infer R3;
  (...args: infer A4): infer R4;
  (...args: infer A5): infer R5;
  (...args: infer A6): infer R6;
  (...args: infer A7): infer R7;
  (...args: infer A8): infer R8;
}
  ? Distinct<[[A1, R1], [A2, R2], [A3, R3], [A4, R4], [A5, R5], [A6, R6], [A7, R7], [A8, R8]]>
  : Method extends (...args: infer Args) => infer Result
    ? [[Args, Result]]
    : [];

type Distinct<Overloads> = Overloads extends [infer First, infer Second, ...infer Rest]
  ? [First, Second] extends [Second, First]
    ? Distinct<[Second, ...Rest]>
    : Overloads
  : Overloads;

type WithResult<Overloads> = Overloads extends [infer First extends Overload, ...infer Rest]
  ? [First[1]] extends [ReturnType<() => void>]
    ? WithResult<Rest>
    : [First, ...WithResult<Rest>]
  : [];

/** The overloads that return something, if there are any. The others then take a callback, which a circuit cannot judge. */
type GuardedOverloads<Method> =
  WithResult<OverloadsOf<Method>> extends [] ? OverloadsOf<Method> : WithResult<OverloadsOf<Method>>;

/** The last overload is by custom the most general. */
type MainOverload<Method> = GuardedOverloads<Method> extends [...unknown[], infer Last extends Overload] ? Last : never;

/** Anything at all. Unlike `unknown`, it lets a literal that is meant as a `T` be read as one. */
type AnyAnswer<T> = T | NonNullable<unknown> | null | undefined | ReturnType<() => void>;

type MethodOptions<Main extends Overload> = ProtectOptions<Main[0], Awaited<Main[1]>, AnyAnswer<Awaited<Main[1]>>>;

type MemberOptions<Member> = Member extends AnyFunction
  ? MethodOptions<MainOverload<Member>> | false
  : Member extends object
    ? ProxyOptions<Member>
    : never;

type MemberAt<Target, Path> = Path extends keyof Target
  ? NonNullable<Target[Path]>
  : Path extends `${infer Name}.${infer Rest}`
    ? MemberAt<MemberAt<Target, Name>, Rest>
    : never;

/**
 * For each method of `Target`: its options, or `false` to leave it unprotected. For each nested object to protect: the
 * same for its methods. `Path` lists the keys that are paths, such as `chat.completions`. It is inferred from the
 * options, since listing every path of a large client takes the compiler seconds.
 */
export type ProxyOptions<Target, Path extends PropertyKey = never> = {
  [Name in keyof Target]?: MemberOptions<NonNullable<Target[Name]>>;
} & { [Key in Path]?: MemberOptions<MemberAt<Target, Key>> };

type FallbackOf<Given> = Given extends { fallback: (...args: never[]) => infer F } ? Awaited<F> : never;

/** An SDK's promise, whose helpers proxy-result.ts passes on. A query builder is a promise too, but loses its methods. */
type SdkPromise = { withResponse: unknown } | { autoPagingEach: unknown };

/** Whether the circuit's promise, which may hold a fallback's `F`, can stand for a method's `Result`. */
type Fits<Result, F> = [Promise<Awaited<Result> | F>] extends [Result]
  ? true
  : [Result, F] extends [SdkPromise, Awaited<Result>]
    ? true
    : false;

type Promising<Overloads, F> = Overloads extends [infer First extends Overload, ...infer Rest]
  ? ((...args: First[0]) => Promise<Awaited<First[1]> | F>) & Promising<Rest, F>
  : unknown;

/** An async method whose fallback fits keeps its very type, with its overloads and type parameters. */
type ProtectedMethod<Method, F> =
  Fits<MainOverload<Method>[1], F> extends true ? Method : Promising<GuardedOverloads<Method>, F>;

/** The options for what is inside the member `Name`, whether they were nested or written as paths. */
type Inside<Given, Name> = (Name extends keyof Given ? Given[Name] : unknown) & {
  [Path in keyof Given as Path extends `${Name & string}.${infer Rest}` ? Rest : never]: Given[Path];
};

type ProxiedMember<Member, Name, Given, GuardsAll> = Member extends AnyFunction
  ? Name extends keyof Given
    ? Given[Name] extends false
      ? Member
      : ProtectedMethod<Member, FallbackOf<Given[Name]>>
    : GuardsAll extends true
      ? ProtectedMethod<Member, never>
      : Member
  : Name extends keyof Given
    ? Members<Member, Inside<Given, Name>, true>
    : [keyof Inside<Given, Name>] extends [never]
      ? Member
      : Members<Member, Inside<Given, Name>, false>;

type Members<Target, Given, GuardsAll> = {
  [Name in keyof Target]: Name extends symbol | keyof typeof Object.prototype
    ? Target[Name]
    : ProxiedMember<Target[Name], Name, Given, GuardsAll>;
};

/** Some clients, such as axios, are functions too. */
type ProtectedCall<Target> = Target extends AnyFunction ? ProtectedMethod<Target, never> : unknown;

/** `Target`, with its methods behind a circuit. */
export type Proxied<Target, Given = unknown> = ProtectedCall<Target> & Members<Target, Given, true>;
