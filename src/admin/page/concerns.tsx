// How the page words what needs a look: in full on a card, and in brief at the top.
import type { Concern } from '../views.js';
import { figure } from '../wording.js';
import { type Situation, stateOf } from './situation.js';
import { UserText } from './user-text.js';

const MOST_SHORTCUTS = 8;

interface ListProps {
  readonly concerns: readonly Concern[];
  /** The name above the list, which need not be said again. */
  readonly under: string;
}

export function ConcernList({ concerns, under }: ListProps) {
  if (concerns.length === 0) return null;
  return (
    <ul class="concerns" aria-label="What needs a look">
      {concerns.map((concern) => (
        <li key={JSON.stringify([concern.kind, concern.subject, concern.part])} data-severity={concern.severity}>
          <b>
            <ConcernText concern={concern} under={under} />
          </b>
          {concern.cause && (
            <>
              {' '}
              (<UserText>{concern.cause}</UserText>)
            </>
          )}
        </li>
      ))}
    </ul>
  );
}

function ConcernText({ concern, under }: { readonly concern: Concern; readonly under: string }) {
  const { subject, part, summary } = concern;
  return (
    <>
      {[subject === under ? undefined : subject, part].map(
        (name) =>
          name && (
            <>
              <UserText>{name}</UserText>:{' '}
            </>
          ),
      )}
      <UserText>{summary}</UserText>
    </>
  );
}

interface ShortcutsProps {
  readonly situations: readonly Situation[];
  /** Whether all has been read, and is fresh. Only then may the page say that nothing needs a look. */
  readonly isComplete: boolean;
  onFollow(key: string): void;
}

/** A button for each card that needs a look, with its worst concern. */
export function Shortcuts({ situations, isComplete, onFollow }: ShortcutsProps) {
  const troubled = situations.filter(({ concerns }) => concerns.length > 0);
  const left = troubled.length - MOST_SHORTCUTS;
  return (
    <nav class="shortcuts" aria-label="Circuits that need a look">
      {troubled.slice(0, MOST_SHORTCUTS).map(({ key, name, headline, concerns: [worst, ...others] }) => (
        <button
          key={key}
          type="button"
          class="state"
          data-state={stateOf(headline)}
          data-severity={worst?.severity}
          onClick={() => onFollow(key)}
        >
          <b>
            <UserText>{name}</UserText>
          </b>
          <span>
            {worst && <ConcernText concern={worst} under={name} />}
            {others.length > 0 && ` (+${others.length})`}
          </span>
        </button>
      ))}
      {left > 0 && <p class="quiet">and {figure(left)} more below</p>}
      {troubled.length === 0 && isComplete && <p class="quiet">Nothing needs a look.</p>}
    </nav>
  );
}
