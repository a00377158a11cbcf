import { LONGEST_OPERATION } from '../../http/operation.js';
import { isObject, OptionError, refuse } from '../../support/readers.js';
import type { Core } from '../core.js';
import { type Method, type Options, protect, readProtectOptions } from './protect.js';
import { methodNames, withResultMethods } from './proxy-result.js';

export type { Proxied, ProxyOptions } from './proxy-types.js';

/**
 * What to protect of one object. A nested object is protected only if the options name it, because only calling a
 * method shows whether it answers at once, as `stripe.webhooks.constructEvent` must in an outage too.
 */
interface Plan {
  /** The object's path with a dot after it, or nothing for the client itself. */
  readonly prefix: string;
  /** Whether the methods without options are protected too. They are not in an object that a path only passes through. */
  guardsAll: boolean;
  readonly methods: Map<PropertyKey, Options | false>;
  readonly nested: Map<PropertyKey, Plan>;
}

const WAYS_TO_CALL: readonly unknown[] = [Function.prototype.call, Function.prototype.apply, Function.prototype.bind];

export function proxy(core: Core, target: object, options: unknown): object {
  if (Object(target) !== target) refuse(target, 'target', 'an object with methods');
  const plan = newPlan('');
  readObjectOptions(plan, target, options);
  return proxyOf(core, target, plan);
}

function proxyOf(core: Core, target: object, plan: Plan): object {
  const wrappers = new Map<PropertyKey, { readonly original: unknown; readonly wrapper: unknown }>();

  /** It binds to the target, so that private fields work and a method's use of its siblings is part of one call. */
  function wrap(name: string | symbol, original: Method): Method {
    // Left unbound, these call the proxy, and so the circuit.
    if (WAYS_TO_CALL.includes(original)) return original;
    // `toString`, iterators and the like are expected to answer at once.
    const isPlumbing = typeof name === 'symbol' || name in Object.prototype;
    const options = plan.methods.get(name) ?? (plan.guardsAll && !isPlumbing && {});
    if (options === false) return original.bind(target);
    const path = plan.prefix + String(name);
    const operation = options.operation ?? path.slice(0, LONGEST_OPERATION);
    return withResultMethods(path, original, (method) => protect(core, method, { ...options, operation })).bind(target);
  }

  // A proxy may not give anything but the real value of a frozen property, so it then stands before an heir.
  return new Proxy(hasFrozenMember(target, plan) ? heirOf(target) : target, {
    get(_, name) {
      const original = (target as Record<PropertyKey, unknown>)[name];
      const nested = isObject(original) ? plan.nested.get(name) : undefined;
      if (!nested && (typeof original !== 'function' || name === 'constructor')) return original;
      const known = wrappers.get(name);
      if (known && known.original === original) return known.wrapper;
      const wrapper = nested ? proxyOf(core, original as object, nested) : wrap(name, original as Method);
      wrappers.set(name, { original, wrapper });
      return wrapper;
    },
    set: (_, name, value) => Reflect.set(target, name, value),
    apply: (_, self, args) => protect(core, target as Method, {}).apply(self, args),
  });
}

function hasFrozenMember(target: object, { nested }: Plan): boolean {
  return Reflect.ownKeys(target).some((name) => {
    const { value, writable, configurable } = Object.getOwnPropertyDescriptor(target, name) ?? {};
    return (typeof value === 'function' || nested.has(name)) && !writable && !configurable;
  });
}

function heirOf(target: object): object {
  return Object.setPrototypeOf(typeof target === 'function' ? () => {} : {}, target);
}

function newPlan(prefix: string): Plan {
  return { prefix, guardsAll: false, methods: new Map(), nested: new Map() };
}

function readObjectOptions(plan: Plan, target: object, options: unknown): void {
  if (!isObject(options)) refuse(options, plan.prefix.slice(0, -1), 'options for each method, by its name');
  plan.guardsAll = true;
  for (const [key, value] of Object.entries(options)) readMemberOptions(plan, target, key, value);
}

function readMemberOptions(plan: Plan, target: object, key: string, options: unknown): void {
  // A method's own name may have a dot in it.
  const [name = '', ...rest] = Reflect.get(target, key) === undefined ? key.split('.') : [key];
  const member: unknown = Reflect.get(target, name);
  const path = plan.prefix + key;
  const isMethod = typeof member === 'function' && rest.length === 0;
  if (!isMethod && !isObject(member)) throw new OptionError(path, 'is not a method or a nested object of the target');
  if (options === undefined) return;
  if (isMethod) {
    plan.methods.set(name, options === false ? false : readProtectOptions(options, path));
    return;
  }

  const nested = plan.nested.get(name) ?? newPlan(`${plan.prefix}${name}.`);
  plan.nested.set(name, nested);
  if (rest.length > 0) {
    readMemberOptions(nested, member as object, rest.join('.'), options);
    return;
  }
  readObjectOptions(nested, member as object, options);
  if (nested.methods.size + nested.nested.size === 0 && !hasMethods(member as object)) {
    throw new OptionError(path, `has no methods; name the object inside it that has them, as in '${path}.name'`);
  }
}

/** A client that is itself a `Proxy` may have methods that it does not list, so an object without any keys passes. */
function hasMethods(member: object): boolean {
  const values = Object.values(member);
  return values.length === 0 || methodNames(member).length > 0 || values.some((value) => typeof value === 'function');
}
