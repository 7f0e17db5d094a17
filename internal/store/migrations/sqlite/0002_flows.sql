-- +goose Up
ALTER TABLE waits ADD COLUMN run_id INTEGER;
CREATE INDEX waits_by_run ON waits (run_id) WHERE run_id IS NOT NULL;
ALTER TABLE deliveries ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;

-- A deleted flow keeps its row, so that a version's number never means two files.
CREATE TABLE flows (
    name       TEXT PRIMARY KEY,
    version    INTEGER NOT NULL,
    deleted    INTEGER NOT NULL,
    trigger_id INTEGER UNIQUE
) STRICT;

CREATE TABLE flow_versions (
    name        TEXT NOT NULL,
    version     INTEGER NOT NULL,
    stored_at   INTEGER NOT NULL,
    description BLOB NOT NULL,
    source      BLOB NOT NULL,
    PRIMARY KEY (name, version)
) STRICT;

CREATE TABLE runs (
    id              INTEGER PRIMARY KEY,
    revision        INTEGER NOT NULL,
    bytes           INTEGER NOT NULL, -- ever written to its rows
    header          BLOB NOT NULL,
    status          INTEGER NOT NULL, -- -1 while it is being erased
    idle_since      INTEGER,
    flow            TEXT NOT NULL,
    idempotency_key TEXT,
    caller_id       INTEGER
) STRICT;
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_flow ON runs (flow);
CREATE INDEX runs_by_idle ON runs (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX runs_by_caller ON runs (caller_id) WHERE caller_id IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key, flow) WHERE idempotency_key IS NOT NULL;

CREATE TABLE run_labels (
    label BLOB NOT NULL,
    id    INTEGER NOT NULL,
    PRIMARY KEY (label, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_labels_by_id ON run_labels (id);

-- Step instances, and with a seq of 0 the data between them.
CREATE TABLE run_rows (
    run_id INTEGER NOT NULL,
    path   TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    live   INTEGER NOT NULL,
    status TEXT NOT NULL,
    state  BLOB,
    output BLOB,
    PRIMARY KEY (run_id, path)
) STRICT;
CREATE INDEX run_rows_by_seq ON run_rows (run_id, seq) WHERE seq > 0;
CREATE INDEX run_rows_live ON run_rows (run_id, path) WHERE live = 1;

-- What a run has yet to hear. Adding one never locks the run.
CREATE TABLE wakes (
    id      INTEGER PRIMARY KEY,
    run_id  INTEGER NOT NULL,
    payload BLOB NOT NULL
) STRICT;
CREATE INDEX wakes_by_run ON wakes (run_id);

-- What an http step sends. Its id is its delivery's.
CREATE TABLE requests (
    id      INTEGER PRIMARY KEY,
    payload BLOB NOT NULL
) STRICT;
