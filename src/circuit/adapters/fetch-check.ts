// Finds the mistakes in a request that fetch would reject, before the circuit is asked.

const USUAL_FIELDS = ['method', 'headers', 'body', 'signal'];
const METHODS_WITH_BODY = ['POST', 'PUT', 'PATCH', 'DELETE'];

/** Throws what fetch would throw. `init` must have its `method`, and a stand-in for its body. */
export function checkRequest(url: string, init: RequestInit): void {
  if (!isUsual(url, init)) new Request(url, init);
}

/** Whether the standard accepts the request, and it is one for an HTTP service. */
export function isSendable(url: string, init: RequestInit): boolean {
  try {
    return /^https?:/.test(new Request(url, init).url);
  } catch {
    return false;
  }
}

/** Whether the request is sure to be accepted. Most are, and a `Request` would add a fifth to what they cost. */
function isUsual(url: string, init: RequestInit): boolean {
  const { method = '', headers, body } = init;
  const isUsualMethod = METHODS_WITH_BODY.includes(method) || (method === 'GET' && body === null);
  if (!isUsualMethod || !Object.keys(init).every((field) => USUAL_FIELDS.includes(field))) return false;
  try {
    if (headers !== undefined) new Headers(headers);
    const { username, password } = new URL(url);
    return !username && !password;
  } catch {
    return false;
  }
}
