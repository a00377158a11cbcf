// Moves the backlogs of a store one after another, and tells the operator how it goes.
import { type BacklogStoreUrl, parseBacklogStoreUrl } from '../../gateway/stores/url.js';
import { printable } from '../operator/terminal.js';
import { BacklogMove, SAME_STORE } from './backlog-move.js';
import { MoveStore, type MovingBacklog } from './move-store.js';
import { checkSourceFile, isSameFile } from './source-file.js';
import { checkSourceSchema } from './source-schema.js';

const PROGRESS_EVERY = 2_000;

export interface MoveFlags {
  readonly from: string;
  readonly to: string;
  readonly fromSchema?: string;
  readonly toSchema?: string;
  readonly backlog?: string;
}

const say = (line: string) => process.stdout.write(`${printable(line)}\n`);
const note = (line: string) => process.stderr.write(`${printable(line)}\n`);
const entries = (count: number): string => `${count} ${count === 1 ? 'entry' : 'entries'}`;

/** Throws if anything stays behind. No error holds a password. */
export async function moveBacklogs(flags: MoveFlags): Promise<void> {
  const from = readStore(flags.from, flags.fromSchema, '--from');
  const to = readStore(flags.to, flags.toSchema, '--to');
  if (from.kind === 'sqlite' && to.kind === 'sqlite' && isSameFile(from.target, to.target)) throw new Error(SAME_STORE);
  if (from.kind === 'sqlite') checkSourceFile(from.target);
  else await checkSourceSchema(from, flags.fromSchema);
  const [source, target] = await Promise.all([
    MoveStore.open(from, flags.fromSchema),
    MoveStore.open(to, flags.toSchema),
  ]);
  const chosen = async () => (await source.backlogs()).filter(({ name }) => name === (flags.backlog ?? name));
  try {
    const backlogs = await chosen();
    if (backlogs.length === 0) await refuseMistypedName(source, from, flags.backlog);
    await source.copyKeys(target);
    for (const backlog of backlogs) await moveBacklog(backlog, source, target);
    const left = (await chosen()).reduce((sum, { count }) => sum + count, 0);
    if (left > 0) throw new Error(`${source.location} still has ${entries(left)}; keep it, and run this command again`);
    say(`No entry${flags.backlog === undefined ? '' : ` of ${flags.backlog}`} is left in ${source.location}.`);
  } finally {
    await Promise.all([source.close(), target.close()]);
  }
}

function readStore(typed: string, schema: string | undefined, flag: string): BacklogStoreUrl {
  const url = parseBacklogStoreUrl(typed, flag);
  if (url.kind === 'sqlite' && schema !== undefined)
    throw new Error(`${flag}-schema is only for PostgreSQL; remove it`);
  return url;
}

/** A backlog that an earlier run has emptied is no mistake. */
async function refuseMistypedName(source: MoveStore, { kind }: BacklogStoreUrl, name?: string): Promise<void> {
  const names = await source.names();
  if (kind === 'postgres' && names.length === 0)
    throw new Error(`${source.location} has never held a backlog; check --from`);
  if (name === undefined || names.includes(name)) return;
  throw new Error(`${source.location} has no backlog ${name}; it has ${names.join(', ') || 'none'}`);
}

async function moveBacklog({ name, count }: MovingBacklog, source: MoveStore, target: MoveStore): Promise<void> {
  const counts = { moved: 0, present: 0, conflict: 0, behind: 0 };
  const move = new BacklogMove(name, source, target, {
    settled({ id }, outcome) {
      counts[outcome]++;
      if (outcome === 'conflict')
        note(`${name}: ${id} stays, since the target has another entry with that id; drop one`);
    },
    waiting: ({ location }) => note(`${name}: waiting for a claim in ${location} to end`),
  });
  const tellProgress = () => note(`${name}: ${counts.moved + counts.present} of ${entries(count)} moved`);
  const progress = setInterval(tellProgress, PROGRESS_EVERY);
  try {
    // The pauses go first, so that the target never delivers what the source held.
    const pauses = await source.copyPauses(name, target);
    await move.run();
    const results = await source.copyResults(name, target);
    const summary = [
      `moved ${entries(counts.moved)} to ${target.location}`,
      counts.present > 0 && `${counts.present} had arrived before`,
      counts.conflict > 0 && `left ${counts.conflict} whose id is taken`,
      counts.behind > 0 && `left ${counts.behind} behind those in their keys`,
      pauses > 0 && `copied ${pauses} ${pauses === 1 ? 'pause' : 'pauses'}`,
      results > 0 && `copied ${results} kept ${results === 1 ? 'result' : 'results'}`,
    ];
    say(`${name}: ${summary.filter(Boolean).join('; ')}`);
  } finally {
    clearInterval(progress);
  }
}
