// Names, ids and reasons come from users. Their direction marks must not reorder the text around them.

/** Embeddings, overrides and isolates. Isolation alone is not enough, since a stray U+2069 would end it early. */
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** Replaces each direction control with its code, such as "<U+202E>". */
export function spellOutControls(text: string): string {
  return text.replace(DIRECTION_CONTROLS, (mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`);
}

/** A user's text, or a sentence from the admin port that may quote some. */
export function UserText({ children }: { readonly children: string }) {
  return <bdi>{spellOutControls(children)}</bdi>;
}
