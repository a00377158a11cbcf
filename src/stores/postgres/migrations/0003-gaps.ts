export const GAPS = `
  ALTER TABLE recloser_partitions
    ADD gap      text,   -- JSON: the replay's failed attempts since its last delivery. Null if there are none
    ADD gap_at   bigint, -- when the latest of those attempts ended
    ADD added_at bigint; -- when an entry was last added
`;
