// A protected method returns the circuit's promise, which lacks the methods of what the original returns.
// The helpers of an SDK's promise are passed on. Any other method throws an error that names the way out.
import type { Method } from './protect.js';

type SdkPromise = Record<string, Method> & AsyncIterable<unknown>;

/** The helpers of OpenAI's, Anthropic's and Stripe's promises. They do not send the request again. */
const HELPERS = ['withResponse', 'autoPagingEach', 'autoPagingToArray'];

/** Libraries call these on any promise that has them, so they must not throw. */
const OPTIONAL_METHODS: readonly PropertyKey[] = ['cancel', 'abort', 'toJSON'];

/** The SDK's promise that gave each answer. It is found by the answer, since a call may make several attempts, or none. */
const sdkPromises = new WeakMap<object, SdkPromise>();

/** Protects the method at `path` with `guard`. What it returns the first time decides which methods its promises have. */
export function withResultMethods(path: string, method: Method, guard: (method: Method) => Method): Method {
  let hasReturned = false;
  let hasHelpers = false;
  // A call that is refused or waits may be the first, and its caller may use any helper.
  let prototype: object | undefined = promisePrototype(path, [], true);

  const guarded = guard(function (...args) {
    const result = Reflect.apply(method, this, args);
    if (!hasReturned) {
      hasReturned = true;
      const names = methodNames(result).filter(
        (name) => !(name in Promise.prototype || OPTIONAL_METHODS.includes(name)),
      );
      hasHelpers = result instanceof Promise && HELPERS.some((name) => names.includes(name));
      prototype = names.length > 0 ? promisePrototype(path, names, hasHelpers) : undefined;
    }
    return hasHelpers ? remember(result) : result;
  });

  return function (...args) {
    const promise = guarded.apply(this, args);
    return prototype ? Object.setPrototypeOf(promise, prototype) : promise;
  };
}

/** The names of an object's methods, inherited ones included. It runs no getter. */
export function methodNames(value: unknown): PropertyKey[] {
  if (Object(value) !== value || value === Object.prototype) return [];
  const isList = Array.isArray(value) || ArrayBuffer.isView(value);
  const own = (isList ? [] : [...Object.getOwnPropertyNames(value), Symbol.asyncIterator]).filter(
    (name) => name !== 'constructor' && typeof Object.getOwnPropertyDescriptor(value, name)?.value === 'function',
  );
  return [...own, ...methodNames(Object.getPrototypeOf(value))];
}

async function remember(promise: unknown): Promise<unknown> {
  const answer = await promise;
  if (Object(answer) === answer) sdkPromises.set(answer as object, promise as SdkPromise);
  return answer;
}

function promisePrototype(path: string, lostNames: readonly PropertyKey[], hasHelpers: boolean): object {
  const prototype = Object.create(Promise.prototype);
  const lost = (name: PropertyKey): TypeError =>
    new TypeError(
      `${path}() goes through a circuit, so it returns a promise without ${String(name)}(). ` +
        `Give proxy() the option { '${path}': false }, and put the whole chain of calls in circuit.run()`,
    );

  function sdkPromiseOf(answer: object, helper: PropertyKey): SdkPromise {
    const original = sdkPromises.get(answer);
    if (original && helper in original) return original;
    throw lost(helper);
  }

  for (const name of lostNames) {
    prototype[name] = function (this: Promise<unknown>) {
      // The caller never gets this promise, so its rejection would end the process.
      this.catch(() => {});
      throw lost(name);
    };
  }
  if (!hasHelpers) return prototype;
  for (const name of HELPERS) {
    prototype[name] = async function (this: Promise<object>, ...args: unknown[]) {
      return sdkPromiseOf(await this, name)[name]?.(...args);
    };
  }
  prototype[Symbol.asyncIterator] = async function* (this: Promise<object>) {
    yield* sdkPromiseOf(await this, Symbol.asyncIterator);
  };
  return prototype;
}
