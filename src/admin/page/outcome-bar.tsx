// Says what came of the operator's last action, until it is dismissed, replaced, or no longer true.
import { useCallback, useState } from 'preact/hooks';
import type { Report, Session } from './session.js';
import { refreshAll, usePolled } from './use-polled.js';
import { spellOutControls } from './user-text.js';

interface Outcome extends Report {
  readonly kind: 'busy' | 'done' | 'failed';
}

export function useOutcome() {
  const [outcome, setOutcome] = useState<Outcome>();
  const perform = useCallback<Session['perform']>(async (action) => {
    setOutcome({ kind: 'busy', text: 'Working…' });
    try {
      const report = await action();
      setOutcome({ kind: 'done', ...(typeof report === 'string' ? { text: report } : report) });
    } catch (error) {
      setOutcome({ kind: 'failed', text: `Failed: ${(error as Error).message}` });
    }
    refreshAll();
  }, []);
  // A check that ends late must not dismiss a newer outcome.
  const dismiss = (old: Outcome) => setOutcome((shown) => (shown === old ? undefined : shown));
  return { outcome, perform, dismiss };
}

interface Props {
  readonly outcome: Outcome | undefined;
  onDismiss(outcome: Outcome): void;
}

export function OutcomeBar({ outcome, onDismiss }: Props) {
  const isStillTrue = outcome?.isStillTrue;
  usePolled(isStillTrue && (async () => (await isStillTrue()) || onDismiss(outcome)), [outcome]);
  return (
    <div class="outcome" data-kind={outcome?.kind ?? 'none'}>
      <p role="status">{outcome && spellOutControls(outcome.text)}</p>
      {outcome && (
        <button type="button" onClick={() => onDismiss(outcome)}>
          Dismiss
        </button>
      )}
    </div>
  );
}
