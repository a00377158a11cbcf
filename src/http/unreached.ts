const NO_CONNECTION: readonly unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** Whether an error's code says that no connection was made, so that the service cannot have seen the request. */
export function meansUnreached(code: string | undefined): boolean {
  return NO_CONNECTION.includes(code);
}
