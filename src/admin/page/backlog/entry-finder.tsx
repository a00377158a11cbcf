import { useState } from 'preact/hooks';
import type { BacklogsView } from '../../backlog-views.js';
import { Confirming } from './action-buttons.js';
import { FollowedEntries } from './followed-entries.js';

/** Looks up any entry by its id, in every backlog. */
export function EntryFinder({ view }: { readonly view: BacklogsView }) {
  const [ids, setIds] = useState<readonly string[]>([]);
  return (
    <search class="finder" tabindex={-1}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const id = String(new FormData(event.currentTarget).get('entry')).trim();
          setIds(id ? [id] : []);
        }}
      >
        <input
          type="search"
          name="entry"
          aria-label="An entry's id"
          placeholder={view.isGateway ? "An entry's id, or its 202's Location" : "An entry's id"}
          autocomplete="off"
          spellcheck={false}
        />
        <button type="submit">Find entry</button>
      </form>
      <Confirming>
        {ids.length > 0 && <FollowedEntries title="Looked up" ids={ids} onClose={() => setIds([])} />}
      </Confirming>
    </search>
  );
}
