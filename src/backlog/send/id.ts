/** The start of the ids of one millisecond. Writing a time in hexadecimal takes longer than all the rest of an id. */
let latest = { time: Number.NaN, prefix: '' };

/** A version 7 UUID. Ids that rise with time keep the writes to the store's index in one place, however large it is. */
export function newId(): string {
  const time = Date.now();
  if (time !== latest.time) {
    const digits = time.toString(16).padStart(12, '0');
    latest = { time, prefix: `${digits.slice(0, 8)}-${digits.slice(8)}-7` };
  }
  return latest.prefix + crypto.randomUUID().slice(15);
}
