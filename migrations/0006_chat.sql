-- The bots that `errand pair` has set up, each with a digest of the token that it was given.
CREATE TABLE chat_bots (
    platform TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE chat_paired (
    platform TEXT NOT NULL,
    is_group INTEGER NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    is_owner INTEGER NOT NULL,
    -- NULL for an owner who is listed in config.toml.
    paired_at INTEGER,
    PRIMARY KEY (platform, is_group, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE chat_codes (
    digest TEXT PRIMARY KEY,
    is_owner INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- How often each user has tried to pair since the last code was made.
CREATE TABLE chat_guesses (
    platform TEXT NOT NULL,
    user_id TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (platform, user_id)
) STRICT, WITHOUT ROWID;

-- One row for each private chat, group, topic or thread that a bot serves.
CREATE TABLE chat_rooms (
    origin TEXT PRIMARY KEY,
    platform TEXT NOT NULL,
    -- Who last wrote there.
    user_id TEXT NOT NULL,
    group_id TEXT,
    title TEXT NOT NULL,
    session_id TEXT NOT NULL,
    -- The highest message id taken from it.
    last_seen INTEGER,
    problem TEXT
) STRICT, WITHOUT ROWID;

-- In both queues a finished row loses its content and stays a while, so that a repeat is known.

CREATE TABLE chat_inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin TEXT NOT NULL,
    key TEXT NOT NULL,
    at INTEGER NOT NULL,
    letter TEXT,
    UNIQUE (origin, key)
) STRICT;
CREATE INDEX chat_inbox_waiting ON chat_inbox (id) WHERE letter IS NOT NULL;
CREATE INDEX chat_inbox_finished ON chat_inbox (at) WHERE letter IS NULL;

CREATE TABLE chat_outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin TEXT NOT NULL,
    key TEXT NOT NULL,
    at INTEGER NOT NULL,
    parcel TEXT,
    file BLOB,
    -- What the chat shows of it so far.
    progress TEXT,
    UNIQUE (origin, key)
) STRICT;
CREATE INDEX chat_outbox_waiting ON chat_outbox (id) WHERE parcel IS NOT NULL;
CREATE INDEX chat_outbox_finished ON chat_outbox (at) WHERE parcel IS NULL;
