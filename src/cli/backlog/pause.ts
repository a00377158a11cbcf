// The commands `pause` and `resume`. Each is for a whole backlog, or with `--partition` for one partition.
import type { Command } from 'commander';
import type { PauseChange } from '../../admin/backlog-views.js';
import { type AdminClient, backlogName, choose } from '../operator/client.js';
import { operate } from '../operator/command.js';

interface Flags {
  readonly partition?: string;
}

/** Adds `recloser backlog pause`. */
export function addPauseCommand(backlog: Command): void {
  const command = backlog.command('pause').description('stop delivering, in every process, and store what comes');
  operate<Flags>(withSubject(command), async (admin, [given], { partition }) => {
    const { name, subject, change } = await changePause(admin, 'pause', given, partition);
    const resume = ['backlog', 'resume', name, ...(partition ? ['--partition', partition] : [])];
    return {
      json: change,
      lines: [change.changed ? `Paused ${subject}.` : `Nothing changed: ${subject} was paused already.`],
      advice: { heading: 'The pause lasts through restarts, until:', commands: [resume] },
    };
  });
}

/** Adds `recloser backlog resume`. */
export function addResumeCommand(backlog: Command): void {
  const command = backlog.command('resume').description('end a pause');
  operate<Flags>(withSubject(command), async (admin, [given], { partition }) => {
    const { name, subject, change } = await changePause(admin, 'resume', given, partition);
    const lines = [change.changed ? `Resumed ${subject}.` : `Nothing changed: ${subject} had no pause of its own.`];
    // A backlog's pause and those of its partitions are independent, so the other kind may still hold entries back.
    const stats = await admin.backlogs().then(
      ({ backlogs }) => choose('backlog', backlogs, name).stats,
      () => undefined,
    );
    if (partition && stats?.paused) lines.push(`All of ${name} is still paused.`);
    if (!partition && stats?.pausedPartitions)
      lines.push(`Partitions that are still paused: ${stats.pausedPartitions}.`);
    return { json: change, lines };
  });
}

function withSubject(command: Command): Command {
  return command
    .argument('[backlog]', 'its name, if there are several')
    .option('--partition <name>', 'only this partition (default: the whole backlog)');
}

async function changePause(admin: AdminClient, action: 'pause' | 'resume', given?: string, partition?: string) {
  const name = await backlogName(admin, given);
  const change = await admin.post<PauseChange>(`api/backlogs/${action}`, 'changed', { name, partition });
  return { name, subject: partition ? `partition ${partition} of ${name}` : name, change };
}
