import { LONGEST_OPERATION } from '../../http/operation.js';
import { isObject, OptionError, refuse } from '../../support/readers.js';
import type { Core } from '../core.js';
import { type Method, type Options, type ProtectOptions, protect, readProtectOptions } from './protect.js';

type AnyFunction = (...args: never[]) => unknown;

/** Anything at all. Unlike `unknown`, it lets a literal that is meant as a `T` be read as one. */
type AnyAnswer<T> = T | NonNullable<unknown> | null | undefined | ReturnType<() => void>;

/** For each method of `Target`: its options, or `false` to leave it unprotected. */
export type ProxyOptions<Target> = {
  [Name in keyof Target]?: NonNullable<Target[Name]> extends (...args: infer Args) => infer Result
    ? ProtectOptions<Args, Awaited<Result>, AnyAnswer<Awaited<Result>>> | false
    : never;
};

type FallbackOf<Given> = Given extends { fallback: (...args: never[]) => infer F } ? Awaited<F> : never;

/** An async method whose fallback fits keeps its very type, with its overloads and type parameters. */
type ProtectedMethod<Original extends AnyFunction, F> =
  Promise<Awaited<ReturnType<Original>> | F> extends ReturnType<Original>
    ? Original
    : (...args: Parameters<Original>) => Promise<Awaited<ReturnType<Original>> | F>;

type ProxiedMember<Member, Given> = Member extends AnyFunction
  ? Given extends false
    ? Member
    : ProtectedMethod<Member, FallbackOf<Given>>
  : Member;

/** Some clients, such as axios, are functions too. */
type ProtectedCall<Target> = Target extends AnyFunction ? ProtectedMethod<Target, never> : unknown;

/** `Target`, with its methods behind a circuit. */
export type Proxied<Target, Given = unknown> = ProtectedCall<Target> & {
  [Name in keyof Target]: Name extends symbol | keyof typeof Object.prototype
    ? Target[Name]
    : ProxiedMember<Target[Name], Name extends keyof Given ? Given[Name] : undefined>;
};

const WAYS_TO_CALL: readonly unknown[] = [Function.prototype.call, Function.prototype.apply, Function.prototype.bind];

export function proxy(core: Core, target: object, options: unknown): object {
  if (Object(target) !== target) refuse(target, 'target', 'an object with methods');
  const given = readMethodOptions(target, options);
  const wrappers = new Map<PropertyKey, { readonly original: unknown; readonly wrapper: Method }>();

  /** It binds to the target, so that private fields work and a method's use of its siblings is part of one call. */
  function wrap(name: string | symbol, original: Method): Method {
    // `toString`, iterators and the like are expected to answer at once.
    const isPlumbing = typeof name === 'symbol' || name in Object.prototype;
    const methodOptions = given.get(name) ?? (isPlumbing ? false : {});
    if (methodOptions === false) return original.bind(target);
    const operation = methodOptions.operation ?? String(name).slice(0, LONGEST_OPERATION);
    return protect(core, original, { ...methodOptions, operation }).bind(target);
  }

  // A proxy may not give anything but the real value of a frozen property, so it then stands before an heir.
  return new Proxy(hasFrozenMethod(target) ? heirOf(target) : target, {
    get(_, name) {
      const original = (target as Record<PropertyKey, unknown>)[name];
      if (typeof original !== 'function' || name === 'constructor') return original;
      const known = wrappers.get(name);
      if (known?.original === original) return known.wrapper;
      // Left unbound, these call the proxy, and so the circuit.
      const wrapper = WAYS_TO_CALL.includes(original) ? (original as Method) : wrap(name, original as Method);
      wrappers.set(name, { original, wrapper });
      return wrapper;
    },
    set: (_, name, value) => Reflect.set(target, name, value),
    apply: (_, self, args) => protect(core, target as Method, {}).apply(self, args),
  });
}

function hasFrozenMethod(target: object): boolean {
  return Reflect.ownKeys(target).some((name) => {
    const { value, writable, configurable } = Object.getOwnPropertyDescriptor(target, name) ?? {};
    return typeof value === 'function' && !writable && !configurable;
  });
}

function heirOf(target: object): object {
  return Object.setPrototypeOf(typeof target === 'function' ? () => {} : {}, target);
}

function readMethodOptions(target: object, options: unknown): Map<PropertyKey, Options | false> {
  if (!isObject(options)) refuse(options, '', 'options for each method, by its name');
  const given = new Map<PropertyKey, Options | false>();
  for (const [name, value] of Object.entries(options)) {
    if (typeof Reflect.get(target, name) !== 'function') throw new OptionError(name, 'is not a method of the target');
    if (value !== undefined) given.set(name, value === false ? false : readProtectOptions(value, name));
  }
  return given;
}
