import { type ComponentChildren, createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { sentence } from '../../wording.js';
import { ConfirmDialog } from '../confirm-dialog.js';
import { useSession } from '../session.js';
import type { Action, Change } from './actions.js';

const Propose = createContext<(action: Action) => void>(() => {});

interface ConfirmingProps {
  readonly children: ComponentChildren;
  readonly follow?: (id: string) => void;
}

/** Confirms and runs the actions of the buttons within it. The dialog is kept here, since a button's row may go. */
export function Confirming({ children, follow = () => {} }: ConfirmingProps) {
  const { client, perform } = useSession();
  const [action, setAction] = useState<Action>();
  return (
    <Propose.Provider value={setAction}>
      {children}
      {action && (
        <ConfirmDialog
          {...action}
          onConfirm={() => perform(() => action.run(client, follow))}
          onClose={() => setAction(undefined)}
        >
          <p>{action.effect}</p>
        </ConfirmDialog>
      )}
    </Propose.Provider>
  );
}

export function ActionButton({ action, children }: { readonly action: () => Action; readonly children: string }) {
  const propose = useContext(Propose);
  if (useSession().readOnly) return null;
  return (
    <button type="button" onClick={() => propose(action())}>
      {children}
    </button>
  );
}

interface RetryAndDropProps {
  /** What they act on, for a screen reader. */
  readonly subject: string;
  readonly suffix?: string;
  readonly canRetry: boolean;
  action(change: Change): Action;
}

export function RetryAndDrop({ subject, suffix = '', canRetry, action }: RetryAndDropProps) {
  const changes: Change[] = canRetry ? ['retry', 'drop'] : ['drop'];
  return (
    <fieldset class="buttons" aria-label={subject}>
      {changes.map((change) => (
        <ActionButton key={change} action={() => action(change)}>
          {sentence(change) + suffix}
        </ActionButton>
      ))}
    </fieldset>
  );
}
