-- Times are milliseconds since the Unix epoch.

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    settings TEXT NOT NULL DEFAULT '{}'
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_update ON sessions (updated_at, id);

-- The truth about every session. `record` is an engine::record::Record as JSON.
CREATE TABLE journal (
    session_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (session_id, seq)
) STRICT;

-- The tables below are written in the same transaction as the records that they follow from.

-- One row for each accepted message.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    first_seq INTEGER NOT NULL,
    -- The run that the message became part of, if it did not start its own.
    joined TEXT,
    -- The record that holds its outcome.
    last_seq INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX unfinished_runs ON runs (session_id, first_seq) WHERE joined IS NULL AND last_seq IS NULL;

-- Every question ever asked, to tell a settled one from an unknown one.
CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    id INTEGER PRIMARY KEY,
    tool TEXT NOT NULL,
    dir TEXT NOT NULL,
    scope TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (tool, dir, scope)
) STRICT;

-- One row for each model call. Rows outlive their session: the money was spent.
CREATE TABLE usage (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    model TEXT NOT NULL,
    -- The whole prompt, the two cache counts included.
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cache_hit_tokens INTEGER NOT NULL,
    -- NULL where the price is unknown.
    cost_usd REAL,
    -- 1 where the provider reported no counts.
    estimated INTEGER NOT NULL,
    elapsed_ms INTEGER NOT NULL,
    -- A JSON array.
    tool_call_ids TEXT NOT NULL
) STRICT;

-- `usage` summed by the quarter of an hour, which adds up to days in every time zone.
CREATE TABLE usage_totals (
    quarter INTEGER NOT NULL,
    model TEXT NOT NULL,
    guest INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cache_hit_tokens INTEGER NOT NULL,
    -- Of the calls whose price is known.
    cost_usd REAL NOT NULL,
    unpriced_tokens INTEGER NOT NULL,
    PRIMARY KEY (quarter, model, guest)
) STRICT, WITHOUT ROWID;

CREATE TABLE cooldowns (
    model TEXT PRIMARY KEY,
    until INTEGER NOT NULL,
    reason TEXT NOT NULL,
    -- A digest of the provider's address and key. With another key the cooldown does not hold.
    account TEXT NOT NULL
) STRICT, WITHOUT ROWID;
