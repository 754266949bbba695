-- Format 2. To change it, add a step to upgrade.py: stored folders must keep opening.

-- The method, each source's and sink's cursor, and other small values, as JSON.
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);

-- A company that has left the settings is kept, with all it learned, in case it returns.
CREATE TABLE IF NOT EXISTS companies (
    id TEXT PRIMARY KEY,
    settings BLOB NOT NULL,                  -- in force: the file's, with the edits made on the page
    filed BLOB,                              -- as the file last had it, and NULL for one added on the page
    current INTEGER NOT NULL,
    statistics BLOB
);

CREATE TABLE IF NOT EXISTS memories (
    company TEXT NOT NULL, part TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (company, part)
);

CREATE TABLE IF NOT EXISTS days (
    company TEXT NOT NULL,
    day TEXT NOT NULL,
    posts INTEGER NOT NULL,
    related INTEGER NOT NULL,
    PRIMARY KEY (company, day)
) WITHOUT ROWID;

-- `post` and `rest` hold a model.Entry as JSON. The other columns are copies, to search by.
CREATE TABLE entries (
    company TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint INTEGER,
    arrived INTEGER NOT NULL,
    time INTEGER NOT NULL,                   -- the post's own date, or else its arrival
    probability REAL,                        -- of the verdict as it stands, and NULL if there is none
    related INTEGER,                         -- stays when the post is deleted, so that it still counts
    labelled INTEGER NOT NULL,
    advised INTEGER NOT NULL,                -- 1 if the teacher was asked, and 2 if it disagreed with streamer
    draw INTEGER NOT NULL,                   -- its place in the random draw
    quotes TEXT,
    due REAL,
    post TEXT,
    rest TEXT NOT NULL,
    UNIQUE (key, company)
);
CREATE INDEX entries_by_company ON entries (company, arrived);
CREATE INDEX entries_by_arrival ON entries (arrived);
CREATE INDEX entries_by_fingerprint ON entries (fingerprint, company);
CREATE INDEX entries_labelled ON entries (company) WHERE labelled;
CREATE INDEX entries_advised ON entries (company, arrived) WHERE advised;
CREATE INDEX entries_quoting ON entries (quotes) WHERE quotes IS NOT NULL;
CREATE INDEX entries_due ON entries (due) WHERE due IS NOT NULL;

CREATE TABLE aliases (
    alias TEXT NOT NULL, company TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (alias, company, key)
) WITHOUT ROWID;

-- The order in which sinks hear of answers. Each row is the `count`th answer of an entry.
CREATE TABLE published (
    place INTEGER PRIMARY KEY, company TEXT NOT NULL, key TEXT NOT NULL, arrived INTEGER NOT NULL, count INTEGER NOT NULL
);

-- Events from other processes, each a model.Event as JSON, until they have been applied.
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, company TEXT NOT NULL, event BLOB NOT NULL);

-- Each is a store.uploads.Upload as JSON, and its file in pieces.
CREATE TABLE uploads (id TEXT PRIMARY KEY, added REAL NOT NULL, record BLOB NOT NULL);
CREATE TABLE upload_pieces (id TEXT NOT NULL, place INTEGER NOT NULL, piece BLOB NOT NULL, UNIQUE (id, place));
-- The labels that an upload has changed, and what each was before, so that exactly those can be taken back.
CREATE TABLE upload_labels (
    id TEXT NOT NULL, company TEXT NOT NULL, key TEXT NOT NULL, related INTEGER NOT NULL, before INTEGER,
    PRIMARY KEY (id, company, key)
) WITHOUT ROWID;
