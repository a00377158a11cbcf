#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addBacklogCommand } from './backlog/backlog.js';
import { addHoldCommand, addReleaseCommand, addResetCommand } from './change-circuit.js';
import { addCheckCommand, addReloadCommand } from './config.js';
import { withoutPasswords } from './operator/terminal.js';
import { addServeCommand } from './serve.js';
import { addStatusCommand } from './status.js';

const { version, description } = createRequire(import.meta.url)('../../package.json');

/** commander puts its suggestions on a second line. */
function oneSafeLine(message: string): string {
  return `${withoutPasswords(message).trim().replaceAll('\n', ' ')}\n`;
}

const program = new Command('recloser')
  .description(description)
  .version(version)
  .configureOutput({ outputError: (message, write) => write(oneSafeLine(message)) });

addServeCommand(program);
addCheckCommand(program);
addReloadCommand(program);
addStatusCommand(program);
addHoldCommand(program);
addReleaseCommand(program);
addResetCommand(program);
addBacklogCommand(program);
await program.parseAsync();
