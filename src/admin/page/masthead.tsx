import type { ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';

const ICON = document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href;

interface Props {
  /** For the browser's tab. */
  readonly title: string;
  readonly summary?: string | undefined;
  readonly pulse: 'Connecting…' | 'Live' | 'Not live';
  readonly readOnly?: boolean | undefined;
  readonly children?: ComponentChildren;
}

/** The top of the page: a summary of the circuits, and whether it is up to date. */
export function Masthead({ title, summary, pulse, readOnly, children }: Props) {
  useLayoutEffect(() => {
    document.title = `${title} · Recloser`;
  }, [title]);
  return (
    <header class="masthead">
      <div>
        <h1>
          <img src={ICON} alt="" />
          Recloser
        </h1>
        <p class="summary">{summary}</p>
        {readOnly && <p class="quiet">Read-only</p>}
        <p class={pulse === 'Live' ? 'pulse live' : 'pulse'}>{pulse}</p>
      </div>
      {children}
    </header>
  );
}
