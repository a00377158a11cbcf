export const KEYS = `
  -- The encryption keys that gateways have used. No row holds a key itself.
  CREATE TABLE recloser_keys (
    key_id   text   NOT NULL,
    index_id text   NOT NULL,
    secret   text   NOT NULL, -- that index key, encrypted by that key. Empty if it is the key's own
    number   bigint NOT NULL, -- rises in the order of adding
    PRIMARY KEY (key_id, index_id)
  );
`;
