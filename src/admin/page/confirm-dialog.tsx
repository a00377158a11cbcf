import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { spellOutControls } from './user-text.js';

/** Longer than the gap in a double tap or a double click, which is at most 500 ms by default. */
const ARMING_MS = 600;

interface Props {
  readonly title: string;
  /** The label of the button that goes ahead. */
  readonly verb: string;
  readonly isDestructive?: boolean;
  readonly children: ComponentChildren;
  /** Gets the values of the named fields among the children. */
  onConfirm(fields: FormData): void;
  /** Called whatever the answer. The caller then stops rendering the dialog. */
  onClose(): void;
}

/**
 * A modal question. It takes no tap until there has been a pause in the tapping, so a repeat of the tap that opened it
 * does nothing. A repeated key press lands on Cancel.
 */
export function ConfirmDialog({ title, verb, isDestructive, children, onConfirm, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isArmed, setArmed] = useState(false);
  const [earlyTaps, setEarlyTaps] = useState(0);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, [earlyTaps]);

  const heading = spellOutControls(title);
  return (
    <dialog
      ref={dialog}
      aria-label={heading}
      class={isArmed ? undefined : 'arming'}
      onClose={onClose}
      onPointerDown={() => isArmed || setEarlyTaps(earlyTaps + 1)}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (isDestructive && !isArmed) return;
          const fields = new FormData(event.currentTarget);
          dialog.current?.close();
          onConfirm(fields);
        }}
      >
        <h2>{heading}</h2>
        {children}
        <div class="buttons">
          {/* Cancel comes first, so that it has the focus where there is nothing to fill in. */}
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" aria-disabled={isDestructive && !isArmed} class={isDestructive ? 'danger' : 'primary'}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
