import type { Migration } from '../../schema-versions.js';
import { INITIAL } from './0001-initial.js';
import { OUTBOX } from './0002-outbox.js';
import { GAPS } from './0003-gaps.js';
import { DELAYS_AND_PAUSES } from './0004-delays-and-pauses.js';
import { KEYS } from './0005-keys.js';

export const MIGRATIONS: readonly Migration[] = [
  { name: '0001-initial', sql: INITIAL },
  { name: '0002-outbox', sql: OUTBOX },
  { name: '0003-gaps', sql: GAPS, isAdditive: true },
  { name: '0004-delays-and-pauses', sql: DELAYS_AND_PAUSES, isAdditive: true },
  { name: '0005-keys', sql: KEYS, isAdditive: true },
];

export const SCHEMA_VERSION = MIGRATIONS.length;
