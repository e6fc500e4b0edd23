-- Sign-in links that have not been used, and browsers that are signed in.
CREATE TABLE sign_ins (
    -- Of the secret and the access token together.
    digest TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
