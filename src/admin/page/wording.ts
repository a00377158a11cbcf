// Numbers and times, as a person would say them.

const UNITS = [
  ['d', 86_400],
  ['h', 3_600],
  ['min', 60],
  ['s', 1],
] as const;

/** Its two largest units, such as "3 min 20 s". */
export function duration(milliseconds: number): string {
  let rest = Math.max(0, Math.round(milliseconds / 1_000));
  const parts: string[] = [];
  for (const [unit, seconds] of UNITS) {
    if (parts.length > 0 || rest >= seconds) parts.push(`${Math.floor(rest / seconds)} ${unit}`);
    rest %= seconds;
  }
  const largest = parts.slice(0, 2).filter((part) => !part.startsWith('0'));
  return largest.join(' ') || '0 s';
}

/** Rounded up, so that it never reads 0 while there is time left. */
export function countdown(milliseconds: number): string {
  return duration(Math.ceil(milliseconds / 1_000) * 1_000);
}

/** In the reader's time zone, with the date unless that is today's. */
export function timeOfDay(time: number): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString('en-GB');
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} ${clock}`;
}

export function figure(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: 1 });
}

export function count(value: number, one: string, many = `${one}s`): string {
  return `${figure(value)} ${value === 1 ? one : many}`;
}

export function size(bytes: number): string {
  if (bytes < 2 ** 10) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${figure(bytes / 2 ** 10)} KiB` : `${figure(bytes / 2 ** 20)} MiB`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
