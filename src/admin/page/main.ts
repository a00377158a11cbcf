// Puts the page together, and keeps it fresh.

import type { BacklogView } from '../backlog-views.js';
import type { CircuitsView } from '../views.js';
import { backlogApi } from './backlog-client.js';
import { Board } from './board.js';
import { ApiError, api } from './client.js';
import { element, showText } from './dom.js';
import { Masthead } from './masthead.js';
import { actions, outcome } from './outcome.js';
import { Poller } from './poller.js';
import { TokenForm } from './token-form.js';

/** History is most of an answer's bytes, so the more circuits there are, the less often it is read. */
const HISTORIES_A_READ = 4;

const masthead = new Masthead();
const tokenForm = new TokenForm(refresh);
const backlogProblem = element('p', { class: 'problem', hidden: '' });
const board = new Board();
document.body.append(masthead.root, element('main', {}, tokenForm.root, backlogProblem, board.root), outcome);

let latest: CircuitsView | undefined;
let backlogs: readonly BacklogView[] | undefined;
let readsWithoutHistory = 0;

// Two pollers, so that a backlog's store that hangs does not hold up the circuits.
const circuitPoller = new Poller(readCircuits, showCircuits, showTrouble);
const backlogPoller = new Poller(
  backlogApi.backlogs,
  (view) => {
    backlogs = view.backlogs;
    showText(backlogProblem, undefined);
    if (latest) board.update(latest, backlogs);
  },
  (error) => {
    if (!isUnauthorised(error)) showText(backlogProblem, `The backlogs cannot be read just now. ${error.message}`);
  },
);

actions.addEventListener('change', refresh);
// A tab in the background has its timers slowed, to as little as one a minute.
document.addEventListener('visibilitychange', refresh);
refresh();

function refresh(): void {
  void circuitPoller.refresh();
  void backlogPoller.refresh();
}

function readCircuits(): Promise<CircuitsView> {
  const withHistory = ++readsWithoutHistory * HISTORIES_A_READ >= (latest?.circuits.length ?? 0);
  if (withHistory) readsWithoutHistory = 0;
  return api.circuits(withHistory);
}

function showCircuits(view: CircuitsView): void {
  latest = view;
  tokenForm.dismiss();
  masthead.showLive(view.circuits);
  board.update(view, backlogs);
}

function showTrouble(error: Error): void {
  if (!isUnauthorised(error)) {
    const cause = error instanceof ApiError && error.status === undefined ? '' : ` ${error.message}`;
    masthead.showTrouble(`The gateway cannot be reached.${cause}`);
    return;
  }
  circuitPoller.stop();
  backlogPoller.stop();
  masthead.showTrouble('The gateway needs its admin token.');
  tokenForm.ask();
}

function isUnauthorised(error: Error): boolean {
  return error instanceof ApiError && error.status === 401;
}
