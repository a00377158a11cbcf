// Puts the page together, and keeps it fresh.
import type { BacklogView } from '../backlog-views.js';
import type { Overview } from '../views.js';
import { backlogApi } from './backlog-client.js';
import { Board } from './board.js';
import { ApiError, api } from './client.js';
import { element, showText } from './dom.js';
import { entryFinder } from './entry-finder.js';
import { Masthead } from './masthead.js';
import { actions, outcome } from './outcome.js';
import { Poller } from './poller.js';
import { TokenForm } from './token-form.js';

const masthead = new Masthead();
const tokenForm = new TokenForm(refresh);
const backlogProblem = element('p', { class: 'problem', hidden: '' });
const finder = entryFinder();
const board = new Board();
document.body.append(
  masthead.root,
  element('main', {}, tokenForm.root, backlogProblem, finder.root, board.root),
  outcome,
);

let backlogs: readonly BacklogView[] | undefined;

// Two pollers, so that a backlog's store that hangs does not hold up the circuits.
const circuitPoller = new Poller(api.overview, showCircuits, showTrouble);
const backlogPoller = new Poller(
  backlogApi.backlogs,
  (view) => {
    backlogs = view.backlogs;
    finder.update(view);
    showText(backlogProblem, undefined);
    board.showBacklogs(backlogs, true);
  },
  (error) => {
    if (isUnauthorised(error)) return;
    showText(backlogProblem, `The backlogs cannot be read just now, so their figures are old. ${error.message}`);
    board.showBacklogs(backlogs ?? [], false);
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

function showCircuits(overview: Overview): void {
  masthead.showLive(overview.headlines);
  board.showCircuits(overview);
  tokenForm.dismiss(board.root);
}

function showTrouble(error: Error): void {
  if (!isUnauthorised(error)) {
    const cause = error instanceof ApiError && error.status === undefined ? '' : ` ${error.message}`;
    masthead.showTrouble(`The admin port cannot be reached.${cause}`);
    return;
  }
  circuitPoller.stop();
  backlogPoller.stop();
  masthead.showSignedOut();
  board.root.hidden = true;
  finder.update(undefined);
  tokenForm.ask();
}

function isUnauthorised(error: Error): boolean {
  return error instanceof ApiError && error.status === 401;
}
