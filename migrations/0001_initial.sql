-- Times are milliseconds since the Unix epoch.

CREATE TABLE grants (
    id INTEGER PRIMARY KEY,
    tool TEXT NOT NULL,
    dir TEXT NOT NULL,
    scope TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (tool, dir, scope)
) STRICT;
