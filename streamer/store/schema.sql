-- Format 1. To change it, add a step to MIGRATIONS in database.py; stored folders must keep opening.

-- The method, and each source's and sink's cursor, as JSON.
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);

-- A company that has left the settings is kept, with all it learned, in case it returns.
CREATE TABLE companies (
    id TEXT PRIMARY KEY,
    settings BLOB NOT NULL,                  -- in force: the file's, with the edits made on the page
    filed BLOB,                              -- as the file last had it; NULL for one added on the page
    current INTEGER NOT NULL,
    statistics BLOB
);

CREATE TABLE memories (company TEXT NOT NULL, part TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (company, part));

CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    company TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint BLOB,                        -- of the post's id and text
    arrived REAL NOT NULL,
    post TEXT,                               -- NULL once deleted; the row stays so that it is not fetched again
    probability REAL,                        -- the model's, whatever a label says; NULL while a fault delays it
    threshold REAL NOT NULL DEFAULT 0.5,     -- the probability from which it counts as related
    evidence TEXT,
    quotes TEXT,                             -- the key of the labelled post that the evidence quotes
    revision INTEGER,                        -- of the settings and labels that it was judged with
    place INTEGER,                           -- in the order in which sinks get verdicts
    corrections INTEGER NOT NULL DEFAULT 0,
    published INTEGER,                       -- whether sinks were last told that it is related
    lot INTEGER NOT NULL,                    -- its place in the random draw
    asked INTEGER NOT NULL DEFAULT 0,        -- whether review has asked about it
    drawn INTEGER NOT NULL DEFAULT 0,        -- and did so at random
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,
    UNIQUE (key, company)
);
CREATE INDEX verdicts_by_company ON verdicts (company, id);
CREATE INDEX verdicts_by_fingerprint ON verdicts (fingerprint);
CREATE INDEX verdicts_by_place ON verdicts (place);
CREATE INDEX verdicts_by_arrival ON verdicts (arrived);
CREATE INDEX verdicts_quoting ON verdicts (quotes) WHERE quotes IS NOT NULL;
CREATE INDEX verdicts_delayed ON verdicts (due) WHERE due IS NOT NULL;

-- Every answer ever given. `related` is NULL for one that takes the answer before it back.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    company TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint BLOB,
    post TEXT NOT NULL,
    related INTEGER,
    random INTEGER NOT NULL,
    shown INTEGER,                           -- the answer of the verdict that it was volunteered for, if it was
    confidence REAL,                         -- of that verdict
    replaces INTEGER REFERENCES labels,
    current INTEGER NOT NULL DEFAULT 1,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL DEFAULT 0                       -- NULL once the model has learned it
);
CREATE INDEX labels_by_key ON labels (key);
CREATE INDEX labels_by_fingerprint ON labels (fingerprint);
CREATE INDEX labels_by_company ON labels (company, id);
CREATE INDEX labels_waiting ON labels (due) WHERE due IS NOT NULL;

CREATE TABLE days (
    company TEXT NOT NULL,
    day TEXT NOT NULL,
    posts INTEGER NOT NULL,
    related INTEGER NOT NULL,
    PRIMARY KEY (company, day)
) WITHOUT ROWID;

-- Each verdict with the label that overrules it, found by key or else by id and text.
CREATE VIEW labelled AS
SELECT verdicts.*, coalesce(
    (SELECT related FROM labels WHERE current AND labels.key = verdicts.key AND +labels.company = verdicts.company),
    (SELECT related FROM labels WHERE current AND labels.fingerprint = verdicts.fingerprint
        AND +labels.company = verdicts.company ORDER BY id DESC)
) AS label
FROM verdicts;

CREATE VIEW shown AS SELECT * FROM labelled WHERE post IS NOT NULL AND probability IS NOT NULL;
