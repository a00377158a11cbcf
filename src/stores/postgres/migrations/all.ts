import type { Migration } from '../../schema-versions.js';
import { INITIAL } from './0001-initial.js';
import { OUTBOX } from './0002-outbox.js';

export const MIGRATIONS: readonly Migration[] = [
  { name: '0001-initial', sql: INITIAL },
  { name: '0002-outbox', sql: OUTBOX },
];

export const SCHEMA_VERSION = MIGRATIONS.length;
