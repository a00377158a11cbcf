// The variables of the queue's routines, and the columns that they read from lists. All routines share these
// declarations, since they share their steps. A name that is not declared here is an error.
//
// Any value may be null. A flag is 0 or 1. Times and durations are whole milliseconds.

/** These are PostgreSQL's names. SQLite goes by the value that it is given. */
export type Type = 'bigint' | 'text';

/** What the store adds to every request. `time` is the machine's, and only PostgreSQL has an inbox. */
const FROM_STORE = { time: 'bigint', has_inbox: 'bigint' } as const;

/** The backlog's row, which `summary-steps.ts` loads and saves. `backlog` is its id, and `now` is `time + skew`. */
const BACKLOG = {
  name: 'text',
  backlog: 'bigint',
  now: 'bigint',
  clock: 'bigint',
  skew: 'bigint',
  revision: 'bigint',
  last_revision: 'bigint',
  total_entries: 'bigint',
  total_dead: 'bigint',
  total_scheduled: 'bigint',
  total_bytes: 'bigint',
  delivered_at: 'bigint',
  pending_from: 'bigint',
  claims_from: 'bigint',
  inbox_from: 'bigint',
  results_from: 'bigint',
  results_to: 'bigint',
  prune_at: 'bigint',
  paused_until: 'bigint',
  oldest: 'bigint',
  first_due: 'bigint',
  first_death: 'bigint',
} as const;

/** What a process says of itself with a commit. `batch.ts` fills these in. */
const TERMS = {
  owner: 'text',
  delivers: 'bigint',
  claim_for: 'bigint',
  max_entries: 'bigint',
  max_bytes: 'bigint',
  dead_holds_key: 'bigint',
  expire_after: 'bigint',
  keep_dead: 'bigint',
  keep_results: 'bigint',
  max_results: 'bigint',
  is_partitioned: 'bigint',
  spares_claims: 'bigint',
  skips_inbox: 'bigint',
  wants_counts: 'bigint',
  has_delivered: 'bigint',
  since_revision: 'bigint',
  since_partition: 'text',
} as const;

/** The entry that a step is about. Its payload is the `bytes` bytes that the request brought at `start`. */
const ENTRY = {
  seq: 'bigint',
  id: 'text',
  key: 'text',
  partition: 'text',
  place: 'bigint',
  last_place: 'bigint',
  former_key: 'text',
  payload_kind: 'text',
  format: 'text',
  start: 'bigint',
  bytes: 'bigint',
  blocked: 'bigint',
  dead: 'bigint',
  claims: 'bigint',
  is_once: 'bigint',
  attempts: 'bigint',
  earlier_attempts: 'bigint',
  queued_at: 'bigint',
  first_queued_at: 'bigint',
  due_at: 'bigint',
} as const;

/** That entry's latest failed attempt. */
const FAILURE = {
  delay: 'bigint',
  error: 'text',
  kind: 'text',
  cause: 'text',
  status: 'bigint',
  answer: 'text',
  streak: 'bigint',
  strikes: 'bigint',
  failed_at: 'bigint',
  first_strike_at: 'bigint',
} as const;

/** The list `changes` has these besides `partition` and `dead`. See `entry-steps.ts`. */
const CHANGE = { pending: 'bigint', due: 'bigint' } as const;

/** See `inbox-steps.ts`. */
const INBOX = {
  ticket: 'bigint',
  is_behind: 'bigint',
  inbox_entries: 'bigint',
  inbox_scheduled: 'bigint',
  inbox_bytes: 'bigint',
  skips_due: 'bigint',
} as const;

/** See `schedule-steps.ts`. `scheduled_for` is when an entry is to join its key, and `defer_for` is its delay. */
const SCHEDULE = {
  schedule_from: 'bigint',
  scheduled: 'bigint',
  scheduled_for: 'bigint',
  defer_for: 'bigint',
} as const;

/** See `pause-steps.ts` and `pause-routines.ts`. */
const PAUSE = {
  is_paused: 'bigint',
  paused: 'bigint',
  only_paused: 'bigint',
  only_stalled: 'bigint',
  pause_revision: 'bigint',
  pauses_since: 'bigint',
  pause_news: 'text',
} as const;

/** See `result-steps.ts`. */
const RESULT = {
  result: 'text',
  ordinal: 'bigint',
  key_digest: 'text',
  result_at: 'bigint',
  kept_until: 'bigint',
  first_kept: 'bigint',
} as const;

/** One partition's request, and what is left to claim. See `replay-steps.ts`. */
const REPLAY = {
  wake: 'bigint',
  lease: 'text',
  lease_owner: 'text',
  take_from: 'text',
  wanted: 'bigint',
  prefetch: 'bigint',
  most_wanted: 'bigint',
  claim_order: 'text',
  claim_bytes: 'bigint',
  chosen_bytes: 'bigint',
  room: 'bigint',
  due_from: 'bigint',
  gap: 'text',
  gap_age: 'bigint',
  target: 'text',
} as const;

/** The filters, pages and counts of `routines.ts`. */
const QUERY = {
  of_id: 'text',
  of_key: 'text',
  of_partition: 'text',
  of_cause: 'text',
  up_to: 'bigint',
  most: 'bigint',
  pending_time: 'bigint',
  pending_seq: 'bigint',
  dead_time: 'bigint',
  dead_seq: 'bigint',
  before_revision: 'bigint',
  before_seq: 'bigint',
  payload_bytes: 'bigint',
  grace: 'bigint',
  under_way: 'bigint',
  held_up: 'bigint',
} as const;

/** See `move-routines.ts`. */
const MOVE = {
  origin: 'text',
  section: 'text',
  after_place: 'bigint',
  after_seq: 'bigint',
  after_number: 'bigint',
  listed_at: 'bigint',
  was_in_flight: 'bigint',
  is_in_flight: 'bigint',
  must_wait: 'bigint',
  stuck_key: 'text',
  stuck_partition: 'text',
  first_seq: 'bigint',
  first_place: 'bigint',
  first_claim: 'bigint',
} as const;

/** See `key-routines.ts`, and the aliases in `commit.ts`. */
const KEYS = {
  key_id: 'text',
  index_id: 'text',
  secret: 'text',
  is_alias: 'bigint',
  stored_id: 'text',
  stored_key: 'text',
} as const;

const GROUPS = [
  FROM_STORE,
  BACKLOG,
  TERMS,
  ENTRY,
  FAILURE,
  CHANGE,
  INBOX,
  SCHEDULE,
  PAUSE,
  RESULT,
  REPLAY,
  QUERY,
  MOVE,
  KEYS,
];

/** A variable's type, and its place in an array of all variables. */
export interface Declaration {
  readonly type: Type;
  readonly index: number;
}

const DECLARATIONS = new Map<string, Declaration>();
for (const [name, type] of GROUPS.flatMap((group) => Object.entries<Type>(group))) {
  if (DECLARATIONS.has(name)) throw new Error(`"${name}" is declared twice`);
  DECLARATIONS.set(name, { type, index: DECLARATIONS.size });
}

export const VARIABLE_COUNT = DECLARATIONS.size;

export function declarationOf(name: string): Declaration {
  const declaration = DECLARATIONS.get(name);
  if (!declaration) throw new Error(`"${name}" is not declared; add it to queue/variables.ts`);
  return declaration;
}
