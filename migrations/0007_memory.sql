-- An id is never used again, since conversations go on naming it.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;
CREATE INDEX pinned_notes ON notes (id) WHERE pinned;

-- The latest tool calls that failed in an owner's private sessions.
CREATE TABLE failures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    args TEXT NOT NULL,
    error TEXT NOT NULL,
    -- 1 where the error may quote a web server.
    from_web INTEGER NOT NULL,
    -- The calls that led to success later in the same run.
    fix TEXT
) STRICT;

-- The words of each, under its id. They are split as in `search`, and English ones lose their endings.
CREATE VIRTUAL TABLE note_words USING fts5 (
    text, columnsize = 0, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
CREATE VIRTUAL TABLE failure_words USING fts5 (
    text, columnsize = 0, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
-- A deleted row's words are overwritten, and not just marked as gone.
INSERT INTO note_words (note_words, rank) VALUES ('secure-delete', 1);
INSERT INTO failure_words (failure_words, rank) VALUES ('secure-delete', 1);
