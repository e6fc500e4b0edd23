-- Of a background subagent, it tells which child session is the job's.
ALTER TABLE jobs ADD COLUMN call_id TEXT NOT NULL DEFAULT '';

CREATE TABLE schedules (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    -- The session that its results join, and the chat that they are pushed to.
    session_id TEXT NOT NULL,
    chat TEXT,
    -- An engine::schedule::Spec as JSON.
    spec TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- NULL while it is paused, and once it is done.
    next_at INTEGER,
    -- What the clock said when `next_at` was worked out.
    reckoned_at INTEGER NOT NULL,
    done_at INTEGER,
    -- Why Errand paused it.
    problem TEXT,
    -- In a row.
    failures INTEGER NOT NULL DEFAULT 0,
    -- The last result, for the next firing.
    previous TEXT
) STRICT;
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX schedules_reckoned ON schedules (reckoned_at) WHERE next_at IS NOT NULL;
CREATE INDEX schedules_done ON schedules (done_at);
CREATE INDEX schedules_by_session ON schedules (session_id, done_at);
CREATE INDEX schedules_in_trouble ON schedules (number) WHERE problem IS NOT NULL;

-- A row is written in the transaction that moves `next_at` on, and stays open until it has ended.
CREATE TABLE firings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule_id TEXT NOT NULL REFERENCES schedules (id) ON DELETE CASCADE,
    session_id TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    manual INTEGER NOT NULL DEFAULT 0,
    status TEXT NOT NULL,
    -- An engine::schedule::Checked as JSON, from before the check command starts.
    checked TEXT,
    run_session TEXT,
    run_id TEXT,
    text TEXT NOT NULL DEFAULT '',
    denied TEXT NOT NULL DEFAULT '[]',
    usage TEXT,
    delivery TEXT NOT NULL DEFAULT 'none',
    delivery_error TEXT,
    -- While it is on its way to the chat.
    outbox_id INTEGER,
    unread INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX firings_by_schedule ON firings (schedule_id, id);
CREATE INDEX firings_open ON firings (id) WHERE ended_at IS NULL;
CREATE INDEX firings_in_outbox ON firings (outbox_id) WHERE outbox_id IS NOT NULL;
CREATE INDEX firings_unread ON firings (session_id) WHERE unread;
