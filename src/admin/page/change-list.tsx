import type { Change, Past } from '../views.js';
import { figure, sentence, timeOfDay } from '../wording.js';
import { UserText } from './user-text.js';

/** The recent changes of a circuit and of its parts, the latest first. */
export function ChangeList({ past }: { readonly past: Past | undefined }) {
  const changes = past ? [...past.changes, ...past.partChanges].sort((one, other) => other.at - one.at) : [];
  return (
    <section>
      <h3>Recent changes</h3>
      {changes.length > 0 ? (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must be able to reach it.
        <ol class="changes" tabIndex={0} aria-label="Recent changes">
          {changes.map((change) => (
            <ChangeRow key={JSON.stringify(change)} change={change} />
          ))}
        </ol>
      ) : (
        past && <p class="quiet">This process has seen none.</p>
      )}
    </section>
  );
}

function ChangeRow({ change: { at, to, reason, isHeld, part, repeats = 1 } }: { readonly change: Change }) {
  return (
    <li>
      <time dateTime={new Date(at).toISOString()}>{timeOfDay(at)}</time>
      <span class="state" data-state={to} data-severity={isHeld && 'warning'}>
        {sentence(isHeld ? `held ${to}` : to)}
      </span>
      <span>
        {part !== undefined && (
          <>
            <code>
              <UserText>{part}</UserText>
            </code>
            :{' '}
          </>
        )}
        <UserText>{reason}</UserText>
        {repeats > 1 && ` (${figure(repeats)} times)`}
      </span>
    </li>
  );
}
