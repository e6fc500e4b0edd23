-- One row for each change that edit_file made, holding what the file was before it.
CREATE TABLE file_versions (
    -- Models quote these numbers, so a deleted one is never given out again.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    path TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    summary TEXT NOT NULL,
    -- Of the content that the change left; NULL if it removed the file.
    digest_after TEXT,
    -- mode_before and content_before are NULL if the change created the file.
    mode_before INTEGER,
    -- The large columns come last, so that listing never reads them.
    diff TEXT NOT NULL,
    content_before BLOB
) STRICT;

CREATE INDEX file_versions_by_session ON file_versions (session_id);
CREATE INDEX file_versions_by_run ON file_versions (run_id);
CREATE INDEX file_versions_by_path ON file_versions (path);
