-- +goose Up
ALTER TABLE waits ADD COLUMN run_id BIGINT;
CREATE INDEX waits_by_run ON waits (run_id) WHERE run_id IS NOT NULL;
ALTER TABLE deliveries ADD COLUMN withdrawn BIGINT NOT NULL DEFAULT 0;

-- A deleted flow keeps its row, so that a version's number never means two files.
CREATE TABLE flows (
    name       TEXT COLLATE "C" PRIMARY KEY,
    version    BIGINT NOT NULL,
    deleted    BIGINT NOT NULL,
    trigger_id BIGINT UNIQUE
);

CREATE TABLE flow_versions (
    name        TEXT COLLATE "C" NOT NULL,
    version     BIGINT NOT NULL,
    stored_at   BIGINT NOT NULL,
    description BYTEA NOT NULL,
    source      BYTEA NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE runs (
    id              BIGINT PRIMARY KEY,
    revision        BIGINT NOT NULL,
    bytes           BIGINT NOT NULL, -- ever written to its rows
    header          BYTEA NOT NULL,
    status          BIGINT NOT NULL, -- -1 while it is being erased
    idle_since      BIGINT,
    flow            TEXT COLLATE "C" NOT NULL,
    idempotency_key TEXT COLLATE "C",
    caller_id       BIGINT
);
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_flow ON runs (flow, id);
CREATE INDEX runs_by_idle ON runs (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX runs_by_caller ON runs (caller_id) WHERE caller_id IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key, flow) WHERE idempotency_key IS NOT NULL;

CREATE TABLE run_labels (
    label BYTEA NOT NULL,
    id    BIGINT NOT NULL,
    PRIMARY KEY (label, id)
);
CREATE INDEX run_labels_by_id ON run_labels (id);

-- Step instances, and with a seq of 0 the data between them.
CREATE TABLE run_rows (
    run_id BIGINT NOT NULL,
    path   TEXT COLLATE "C" NOT NULL,
    seq    BIGINT NOT NULL,
    live   BIGINT NOT NULL,
    status TEXT NOT NULL,
    state  BYTEA,
    output BYTEA,
    PRIMARY KEY (run_id, path)
);
CREATE INDEX run_rows_by_seq ON run_rows (run_id, seq) WHERE seq > 0;
CREATE INDEX run_rows_live ON run_rows (run_id, path) WHERE live = 1;

-- What a run has yet to hear. Adding one never locks the run.
CREATE TABLE wakes (
    id      BIGINT PRIMARY KEY,
    run_id  BIGINT NOT NULL,
    payload BYTEA NOT NULL
);
CREATE INDEX wakes_by_run ON wakes (run_id);

-- What an http step sends. Its id is its delivery's.
CREATE TABLE requests (
    id      BIGINT PRIMARY KEY,
    payload BYTEA NOT NULL
);
