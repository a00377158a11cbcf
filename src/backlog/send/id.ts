/** A version 7 UUID. Ids that rise with time keep the writes to the store's index in one place, however large it is. */
export function newId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto.randomUUID().slice(15)}`;
}
