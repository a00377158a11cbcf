import type { Concern } from '../views.js';
import { concernsAbout, warning } from './concern.js';

/** Senders retry after minutes, so a wrong secret shows as rare refusals. Each is remembered for so many milliseconds. */
const REMEMBERED_FOR = 600_000;

/** `sinceRefusal` has the time since each route last refused a signature. */
export function routeConcerns(sinceRefusal: Iterable<readonly [route: string, age: number]>): Concern[] {
  const finding = warning(
    'signatures',
    'refusing signatures',
    'they are missing, expired or wrong; the log says which',
  );
  return [...sinceRefusal].flatMap(([route, age]) => concernsAbout(route, [age < REMEMBERED_FOR && finding]));
}
