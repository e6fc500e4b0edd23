-- What a list shows of each session, kept up as it is written so that listing sums nothing.
ALTER TABLE sessions ADD COLUMN front_end TEXT;
ALTER TABLE sessions ADD COLUMN tokens INTEGER NOT NULL DEFAULT 0;
-- Of the calls whose price is known; NULL if there is none.
ALTER TABLE sessions ADD COLUMN cost_usd REAL;

-- The messages that have been indexed, in the journal's order. `id` is the rowid in `search`.
CREATE TABLE search_entries (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    by_user INTEGER NOT NULL
) STRICT;
CREATE INDEX search_entries_by_session ON search_entries (session_id);

-- Marks (M*) are parts of words in the scripts of India.
CREATE VIRTUAL TABLE search USING fts5 (
    text, columnsize = 0, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
