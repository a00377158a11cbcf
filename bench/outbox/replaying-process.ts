// Replays the webhooks at a URL, and tells its parent of each: replaying-process.ts URL
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { postgresStore } from 'recloser/postgres';
import { openWebhooks } from './webhooks.js';

const ANSWER_TIME = 250;

process.on('disconnect', () => process.exit());
openWebhooks(postgresStore(new pg.Pool({ connectionString: process.argv[2] })), async (webhook) => {
  await new Promise((sent) => process.send?.(webhook, sent));
  await sleep(ANSWER_TIME);
});
