import { timeToClear } from '../recovery/recovery.js';
import { Service } from '../recovery/service.js';
import { World } from '../recovery/world.js';
import { STEP } from './recorded-service.js';
import type { Run } from './results.js';
import { DOWN_AT, eventsDue, SERVICES, type ServiceName, UP_AT } from './scenario.js';

// Some events are always on their way, so a sender has caught up once it owes no more than a second's worth.

/** The milliseconds from the end of the outage until the contender had caught up, if it did. */
export function catchUpTime({ service, owed }: Run): number | undefined {
  const steps = owed.slice(UP_AT / STEP).findIndex((events) => events <= SERVICES[service].eventsPerSecond);
  return steps < 0 ? undefined : steps * STEP;
}

/** The same for a sender that knew the moment of the restart, and kept every worker busy from then on. */
export function idealTime(name: ServiceName): number {
  const profile = SERVICES[name];
  const service = new Service(new World(0), profile);
  const { eventsPerSecond } = profile;
  return timeToClear(service, eventsDue(profile, UP_AT - DOWN_AT) - eventsPerSecond, eventsPerSecond / 1_000, 0);
}
