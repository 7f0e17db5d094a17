-- Instants are microseconds since 1970, and NULL is never.

-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

-- Running totals, so that a scrape counts nothing.
CREATE TABLE tallies (
    name  TEXT COLLATE "C" NOT NULL,
    shard BIGINT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (name, shard)
);

-- What changes. The row is small, whatever the wait carries.
CREATE TABLE waits (
    id         BIGINT PRIMARY KEY,
    mode       BIGINT NOT NULL,
    expected   BIGINT NOT NULL,
    quorum     BIGINT NOT NULL,
    parked_at  BIGINT NOT NULL,
    version    BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    said_yes   BYTEA,
    said_no    BYTEA,
    extra      BYTEA,
    status     BIGINT NOT NULL,
    resume     BIGINT NOT NULL,
    due_at     BIGINT,
    ended_at   BIGINT,
    wake_at    BIGINT,
    idle_since BIGINT
);
CREATE INDEX waits_by_status ON waits (status, id);
CREATE INDEX waits_by_wake ON waits (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX waits_by_idle ON waits (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX waits_undelivered ON waits (id) WHERE resume = 4;

-- What is written once.
CREATE TABLE wait_details (
    id              BIGINT PRIMARY KEY,
    idempotency_key TEXT COLLATE "C",
    fingerprint     BYTEA,
    spec            BYTEA NOT NULL,
    notify          BYTEA,
    resume          BYTEA,
    data            BYTEA
);
CREATE UNIQUE INDEX wait_details_by_key ON wait_details (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE wait_labels (
    label BYTEA NOT NULL, -- a hash of the pair
    id    BIGINT NOT NULL,
    PRIMARY KEY (label, id)
);
CREATE INDEX wait_labels_by_id ON wait_labels (id);

CREATE TABLE calls (
    wait_id     BIGINT NOT NULL,
    place       BIGINT NOT NULL,
    version     BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    payload     BYTEA NOT NULL,
    PRIMARY KEY (wait_id, place)
);

CREATE TABLE records (
    wait_id     BIGINT NOT NULL,
    stream      BIGINT NOT NULL,
    slot        BIGINT NOT NULL,
    version     BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    detail      BYTEA NOT NULL,
    PRIMARY KEY (wait_id, stream, slot)
);

-- The outbox. A row is deleted when it is delivered or given up.
CREATE TABLE deliveries (
    id       BIGINT PRIMARY KEY,
    owner_id BIGINT NOT NULL,
    channel  TEXT NOT NULL,
    lane     BIGINT NOT NULL,
    place    BIGINT NOT NULL,
    round    BIGINT NOT NULL,
    due_at   BIGINT NOT NULL, -- while leased, the end of the lease
    leased   BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    first_at BIGINT
);
CREATE INDEX deliveries_by_lane ON deliveries (lane, due_at);
CREATE INDEX deliveries_by_owner ON deliveries (owner_id);
