/** A benchmark measures `all` its rows, or only those behind the README's `headline` figures. */
export type Scope = 'headline' | 'all';
