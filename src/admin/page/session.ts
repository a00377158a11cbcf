import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Client } from './client.js';

/** What every part of the page needs to read from the admin port, and to act through it. */
export interface Session {
  readonly client: Client;
  /** With the read token, the page offers no action and asks for no entries. */
  readonly readOnly: boolean;
  /** Runs an action, shows the sentence that it resolves with or its error, and then refreshes the page. */
  perform(action: () => Promise<string | Report>): Promise<void>;
}

export interface Report {
  readonly text: string;
  /** It is polled, and the text is taken away once it gives false. */
  readonly isStillTrue?: () => Promise<boolean>;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error('useSession needs a SessionContext above it.');
  return session;
}
