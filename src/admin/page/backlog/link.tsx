import type { ComponentChildren } from 'preact';

interface Props {
  readonly children: ComponentChildren;
  readonly isChosen?: boolean;
  /** Without it, the link is plain text. */
  readonly onClick: (() => void) | undefined;
}

/** A name that narrows the list of entries. */
export function Link({ children, isChosen, onClick }: Props) {
  if (!onClick) return <span>{children}</span>;
  return (
    <button type="button" class="link" aria-pressed={isChosen} onClick={onClick}>
      {children}
    </button>
  );
}
