// The commands for a gateway's config file: `check` and `reload`.
import type { Command } from 'commander';
import type { Reload } from '../admin/views.js';
import { ConfigError } from '../gateway/config/mistakes.js';
import type { Plan, RoutePlan } from '../gateway/plan.js';
import { operate } from './operator/command.js';

/** Adds `recloser check`. */
export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .description('check a config file, without opening any store or socket')
    .argument('[file]', 'the config file (default: recloser.yaml)')
    .option('--config <file>', 'the same, as serve takes it')
    .action(async (argument: string | undefined, { config }: { config?: string }, command: Command) => {
      if (argument !== undefined && config !== undefined)
        command.error('error: give one file, with or without --config');
      const file = argument ?? config ?? 'recloser.yaml';
      const plan = await planFromFile(file);
      process.stdout.write(`${file} is valid\n${plan.routes.map(describe).join('')}`);
    });
}

/** The plan in a config file. If that has mistakes, it prints them and ends the process. */
export async function planFromFile(file: string): Promise<Plan> {
  // Loaded only now, so that the other commands start without zod and yaml.
  const { readConfig } = await import('../gateway/config/load.js');
  try {
    return await readConfig(file, process.env);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    await new Promise((resolve) => process.stderr.write(`${error.message}\n`, resolve));
    process.exit(1);
  }
}

function describe(route: RoutePlan): string {
  const { methods, host = '', path, service, backlog } = route;
  const features: string[] = (['stripPrefix', 'cors', 'stale', 'fallback'] as const).filter((key) => route[key]);
  if (route.verify) features.push(`verify ${route.verify.scheme}`);
  if (backlog) features.push(`backlog ${backlog.name}`);
  return `  ${methods?.join(',') ?? '*'} ${host}${path} -> ${[service, ...features].join(', ')}\n`;
}

/** Adds `recloser reload`. */
export function addReloadCommand(program: Command): void {
  const command = program.command('reload').description('have a gateway read its config and certificates again');
  operate(command, async (admin) => {
    const json = await admin.post<Reload>('api/reload', 'needsRestart', {});
    const pending = json.needsRestart.map((key) => `The change to ${key} needs a restart.`);
    const unused = json.unusedBacklogs.map((name) => `No route uses backlog ${name}, so its entries are not replayed.`);
    return { json, lines: ['Reloaded the config.', ...pending, ...unused] };
  });
}
