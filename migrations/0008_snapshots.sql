-- A session's state after the record `seq`, so that opening it replays only what follows. It is a
-- cache: the journal stays whole, and a row that another version wrote is passed over.
CREATE TABLE snapshots (
    session_id TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    version TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;
