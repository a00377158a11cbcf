const NO_CONNECTION: readonly unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** Whether an error's code says that no connection was made, so that the service cannot have seen the request. */
export function meansUnreached(code: string | undefined): boolean {
  return NO_CONNECTION.includes(code);
}

/** Whether a client's error proves that no byte of the request was sent. */
export function provesUnsent(error: unknown): boolean {
  return codesOf(error).some(meansUnreached);
}

const OUT_OF_RESOURCES: readonly unknown[] = ['EMFILE', 'ENFILE'];

/** Whether this process or its machine ran out of something, so that the error says nothing of the service. */
export function isLocalTrouble(error: unknown): boolean {
  return codesOf(error).some((code) => OUT_OF_RESOURCES.includes(code));
}

function codesOf(error: unknown): (string | undefined)[] {
  const { code, cause } = Object(error);
  return [code, cause?.code];
}
