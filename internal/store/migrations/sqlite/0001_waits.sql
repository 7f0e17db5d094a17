-- Instants are microseconds since 1970, and NULL is never.

-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

-- Running totals, so that a scrape counts nothing.
CREATE TABLE tallies (
    name  TEXT NOT NULL,
    shard INTEGER NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (name, shard)
) STRICT, WITHOUT ROWID;

-- What changes. The row is small, whatever the wait carries.
CREATE TABLE waits (
    id         INTEGER PRIMARY KEY,
    mode       INTEGER NOT NULL,
    expected   INTEGER NOT NULL,
    quorum     INTEGER NOT NULL,
    parked_at  INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    said_yes   BLOB,
    said_no    BLOB,
    extra      BLOB,
    status     INTEGER NOT NULL,
    resume     INTEGER NOT NULL,
    due_at     INTEGER,
    ended_at   INTEGER,
    wake_at    INTEGER,
    idle_since INTEGER
) STRICT;
CREATE INDEX waits_by_status ON waits (status);
CREATE INDEX waits_by_wake ON waits (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX waits_by_idle ON waits (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX waits_undelivered ON waits (id) WHERE resume = 4;

-- What is written once.
CREATE TABLE wait_details (
    id              INTEGER PRIMARY KEY,
    idempotency_key TEXT,
    fingerprint     BLOB,
    spec            BLOB NOT NULL,
    notify          BLOB,
    resume          BLOB,
    data            BLOB
) STRICT;
CREATE UNIQUE INDEX wait_details_by_key ON wait_details (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE wait_labels (
    label BLOB NOT NULL, -- a hash of the pair
    id    INTEGER NOT NULL,
    PRIMARY KEY (label, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX wait_labels_by_id ON wait_labels (id);

-- With a rowid, so that a search never reads a neighbour's large payload.
CREATE TABLE calls (
    wait_id     INTEGER NOT NULL,
    place       INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    payload     BLOB NOT NULL,
    UNIQUE (wait_id, place)
) STRICT;

CREATE TABLE records (
    wait_id     INTEGER NOT NULL,
    stream      INTEGER NOT NULL,
    slot        INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    detail      BLOB NOT NULL,
    PRIMARY KEY (wait_id, stream, slot)
) STRICT, WITHOUT ROWID;

-- The outbox. A row is deleted when it is delivered or given up.
CREATE TABLE deliveries (
    id       INTEGER PRIMARY KEY,
    owner_id INTEGER NOT NULL,
    channel  TEXT NOT NULL,
    lane     INTEGER NOT NULL,
    place    INTEGER NOT NULL,
    round    INTEGER NOT NULL,
    due_at   INTEGER NOT NULL, -- while leased, the end of the lease
    leased   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    first_at INTEGER
) STRICT;
CREATE INDEX deliveries_by_lane ON deliveries (lane, due_at);
CREATE INDEX deliveries_leased ON deliveries (leased) WHERE leased = 1;
CREATE INDEX deliveries_by_owner ON deliveries (owner_id);
