CREATE TABLE tarry_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO tarry_migrations VALUES (1, 0, 1, '2027-01-02 15:30:41');
INSERT INTO tarry_migrations VALUES (2, 1, 1, '2027-01-02 15:30:41');
INSERT INTO tarry_migrations VALUES (3, 2, 1, '2027-01-02 15:30:41');
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;
INSERT INTO settings VALUES ('link key', X'a6f6c876d085be68d50a7913277cdd8a5998d480a5497f55c76f9bc2578fd9ed');
INSERT INTO settings VALUES ('signing key', X'ece5f30ef9c4e0c70114912ce4c3f936d7f646e45055da9ab925125e79ce73ef');
CREATE TABLE tallies (
    name  TEXT NOT NULL,
    shard INTEGER NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (name, shard)
) STRICT, WITHOUT ROWID;
INSERT INTO tallies VALUES ('00499695 cancelled', 1, 1);
INSERT INTO tallies VALUES ('00499695 complete', 1, 1);
INSERT INTO tallies VALUES ('deliveries pending', 1, 1);
INSERT INTO tallies VALUES ('runs live', 1, 3);
INSERT INTO tallies VALUES ('starts', 0, 1);
INSERT INTO tallies VALUES ('waits waiting', 1, 9);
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
, run_id INTEGER) STRICT;
INSERT INTO waits VALUES (463611187167234048, 0, 2, 2, 1798903841000000, 2, 299, X'01', NULL, CAST('{"origin":"http://127.0.0.1:31277","digest":"46gk30rmqy03n2xa"}' AS BLOB), 0, 1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO waits VALUES (463611187167234049, 0, 2, 2, 1798903841000000, 2, 214, X'01', NULL, NULL, 0, 0, 1801495841000000, NULL, 1801495841000000, NULL, NULL);
INSERT INTO waits VALUES (463611187167234050, 0, 2, 2, 1798903841000000, 2, 113, NULL, NULL, CAST('{"ignored":1}' AS BLOB), 0, 0, 1801495841000000, NULL, 1801495841000000, NULL, NULL);
INSERT INTO waits VALUES (463611187167234051, 0, 1, 1, 1798903841000000, 2, 148, NULL, NULL, CAST('{"note":"withdrawn","origin":"http://127.0.0.1:31277","digest":"1r9x7det101p127w","round":1}' AS BLOB), 4, 2, 1801495841000000, 1798903841000000, NULL, NULL, NULL);
INSERT INTO waits VALUES (463611187167234059, 0, 1, 1, 1798903841000000, 3, 182, X'01', NULL, CAST('{"run":463611187167234055,"path":"sign"}' AS BLOB), 1, 0, 1799508641000000, 1798903841000000, NULL, NULL, 463611187167234055);
INSERT INTO waits VALUES (463611187167234060, 0, 1, 1, 1798903841000000, 1, 23, NULL, NULL, CAST('{"run":463611187167234056,"path":"sign"}' AS BLOB), 0, 0, 1799508641000000, NULL, 1799508641000000, NULL, 463611187167234056);
INSERT INTO waits VALUES (463611187167234065, 0, 1, 1, 1798903841000000, 1, 23, NULL, NULL, CAST('{"run":463611187167234063,"path":"sign"}' AS BLOB), 0, 0, 1799508641000000, NULL, 1799508641000000, NULL, 463611187167234063);
INSERT INTO waits VALUES (463611187167234066, 0, 3, 2, 1798903841000000, 2, 427, X'01', NULL, CAST('{"notifies":true,"remindEvery":14400000000000,"remindAt":1798918241000000}' AS BLOB), 0, 0, 1799163041000000, NULL, 1798918241000000, NULL, NULL);
INSERT INTO waits VALUES (463611187167234070, 1, 0, 0, 1798903841000000, 1, 2, NULL, NULL, NULL, 0, 0, 1798990241000000, NULL, 1798990241000000, NULL, NULL);
INSERT INTO waits VALUES (463611187167234071, 2, 0, 0, 1798903841000000, 1, 28, NULL, NULL, NULL, 0, 0, 1799060400000000, NULL, 1799060400000000, NULL, NULL);
INSERT INTO waits VALUES (463611187167234072, 0, 1, 1, 1798903841000000, 1, 23, NULL, NULL, NULL, 0, 0, 1799076641000000, NULL, 1799076641000000, NULL, NULL);
CREATE INDEX waits_by_status ON waits (status);
CREATE INDEX waits_by_wake ON waits (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX waits_by_idle ON waits (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX waits_undelivered ON waits (id) WHERE resume = 4;
CREATE TABLE wait_details (
    id              INTEGER PRIMARY KEY,
    idempotency_key TEXT,
    fingerprint     BLOB,
    spec            BLOB NOT NULL,
    notify          BLOB,
    resume          BLOB,
    data            BLOB
) STRICT;
INSERT INTO wait_details VALUES (463611187167234048, 'invoice-1042', X'1fffe3d2ffab826fc32f5240357f37fc', CAST('{"parties":["alice","bob"],"labels":{"team":"finance"}}' AS BLOB), NULL, CAST('{"url":"http://127.0.0.1:31277/paid"}' AS BLOB), CAST('{"z":12345678901234567890.10,"a":"é\u0000"}' AS BLOB));
INSERT INTO wait_details VALUES (463611187167234049, NULL, NULL, CAST('{"parties":["actor=ann","actor=ben"],"sharedUrl":true}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234050, NULL, NULL, CAST('{"parties":["build","test"],"completeWhen":{"body.status":["succeeded"]},"rejectWhen":{"body.status":["failed"]}}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234051, NULL, NULL, CAST('{"parties":["default"]}' AS BLOB), NULL, CAST('{"url":"http://127.0.0.1:31277/owed","headers":{"x-tenant":"acme"},"secret":"whsec_dGhlIHNlY3JldCBvZiBvbmUgdGVzdCB0YXJnZXQ="}' AS BLOB), NULL);
INSERT INTO wait_details VALUES (463611187167234059, NULL, NULL, CAST('{"parties":["default"]}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234060, NULL, NULL, CAST('{"parties":["default"]}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234065, NULL, NULL, CAST('{"parties":["default"]}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234066, NULL, NULL, CAST('{"parties":["ann","ben","cy"],"approval":{"title":"Pay invoice 1042?","fields":[{"name":"amount","type":"number","required":true}]},"notify":{"origin":"http://127.0.0.1:31277","lane":446900444344,"each":true}}' AS BLOB), CAST('{"url":"http://127.0.0.1:31277/ask"}' AS BLOB), NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234070, NULL, NULL, CAST('{}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234071, NULL, NULL, CAST('{"timezone":"Europe/Berlin"}' AS BLOB), NULL, NULL, NULL);
INSERT INTO wait_details VALUES (463611187167234072, NULL, NULL, CAST('{"parties":["default"]}' AS BLOB), NULL, NULL, NULL);
CREATE UNIQUE INDEX wait_details_by_key ON wait_details (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE TABLE wait_labels (
    label BLOB NOT NULL, -- a hash of the pair
    id    INTEGER NOT NULL,
    PRIMARY KEY (label, id)
) STRICT, WITHOUT ROWID;
INSERT INTO wait_labels VALUES (X'7a6d739d709cc10e5d7eb4f0ed4801c1', 463611187167234048);
INSERT INTO wait_labels VALUES (X'20fc85c0f25817a8b8839ad521065bff', 463611187167234059);
INSERT INTO wait_labels VALUES (X'20fc85c0f25817a8b8839ad521065bff', 463611187167234060);
INSERT INTO wait_labels VALUES (X'20fc85c0f25817a8b8839ad521065bff', 463611187167234065);
CREATE INDEX wait_labels_by_id ON wait_labels (id);
CREATE TABLE calls (
    wait_id     INTEGER NOT NULL,
    place       INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    payload     BLOB NOT NULL,
    UNIQUE (wait_id, place)
) STRICT;
INSERT INTO calls VALUES (463611187167234048, 0, 2, 1798903841000000, CAST('{"body":{"from":"alice"},"query":{},"headers":{"accept-encoding":"gzip","content-length":"17","content-type":"application/json","user-agent":"Go-http-client/1.1"}}' AS BLOB));
INSERT INTO calls VALUES (463611187167234049, 0, 2, 1798903841000000, CAST('{"body":1,"query":{"actor":"ann"},"headers":{"accept-encoding":"gzip","content-length":"1","content-type":"application/json","user-agent":"Go-http-client/1.1"}}' AS BLOB));
INSERT INTO calls VALUES (463611187167234059, 0, 2, 1798903841000000, CAST('{"body":{"by":"ann"},"query":{},"headers":{"accept-encoding":"gzip","content-length":"13","content-type":"application/json","user-agent":"Go-http-client/1.1"}}' AS BLOB));
INSERT INTO calls VALUES (463611187167234066, 0, 2, 1798903841000000, CAST('{"body":{"decision":"approved","amount":40},"query":{},"headers":{"accept-encoding":"gzip","content-length":"38","content-type":"application/json","user-agent":"Go-http-client/1.1"}}' AS BLOB));
CREATE TABLE records (
    wait_id     INTEGER NOT NULL,
    stream      INTEGER NOT NULL,
    slot        INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    detail      BLOB NOT NULL,
    PRIMARY KEY (wait_id, stream, slot)
) STRICT, WITHOUT ROWID;
INSERT INTO records VALUES (463611187167234050, 1, 1, 2, 1798903841000000, CAST('{"body":{"status":"queued"}}' AS BLOB));
INSERT INTO records VALUES (463611187167234051, 463611187167234052, 1, 2, 1798903841000000, CAST('{"place":-1,"attempt":{"kind":"resume","attempt":1,"result":"retry","to":"http://127.0.0.1:31277","httpStatus":503,"error":"the receiver answered 503 Service Unavailable"}}' AS BLOB));
INSERT INTO records VALUES (463611187167234066, 463611187167234067, 1, 1, 1798903841000000, CAST('{"attempt":{"kind":"notify","attempt":1,"result":"delivered","to":"http://127.0.0.1:31277","httpStatus":200}}' AS BLOB));
INSERT INTO records VALUES (463611187167234066, 463611187167234068, 1, 1, 1798903841000000, CAST('{"place":1,"attempt":{"kind":"notify","attempt":1,"result":"delivered","to":"http://127.0.0.1:31277","httpStatus":200}}' AS BLOB));
INSERT INTO records VALUES (463611187167234066, 463611187167234069, 1, 1, 1798903841000000, CAST('{"place":2,"attempt":{"kind":"notify","attempt":1,"result":"delivered","to":"http://127.0.0.1:31277","httpStatus":200}}' AS BLOB));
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
, withdrawn INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO deliveries VALUES (463611187167234052, 463611187167234051, 'resume', 446900444344, -1, 1, 1798903841102729, 0, 1, 1798903841000000, 0);
CREATE INDEX deliveries_by_lane ON deliveries (lane, due_at);
CREATE INDEX deliveries_leased ON deliveries (leased) WHERE leased = 1;
CREATE INDEX deliveries_by_owner ON deliveries (owner_id);
CREATE INDEX waits_by_run ON waits (run_id) WHERE run_id IS NOT NULL;
CREATE TABLE flows (
    name       TEXT PRIMARY KEY,
    version    INTEGER NOT NULL,
    deleted    INTEGER NOT NULL,
    trigger_id INTEGER UNIQUE
) STRICT;
INSERT INTO flows VALUES ('review', 1, 0, NULL);
INSERT INTO flows VALUES ('batch', 1, 0, 463611187167234053);
CREATE TABLE flow_versions (
    name        TEXT NOT NULL,
    version     INTEGER NOT NULL,
    stored_at   INTEGER NOT NULL,
    description BLOB NOT NULL,
    source      BLOB NOT NULL,
    PRIMARY KEY (name, version)
) STRICT;
INSERT INTO flow_versions VALUES ('review', 1, 1798903841000000, X'', CAST('steps:
  - id: sign
    wait: {timeout: 7d}
  - id: signed
    set: "{{ trigger.payload + '':'' + sign.request.body.by }}"
' AS BLOB));
INSERT INTO flow_versions VALUES ('batch', 1, 1798903841000000, X'', CAST('trigger: webhook
steps:
  - id: invoices
    each:
      in: "{{ trigger.payload.invoices }}"
      concurrency: 2
      steps:
        - id: review
          call: {flow: review}
  - id: report
    http: {url: "http://127.0.0.1:31277/report", body: {signed: "{{ $json }}"}}
' AS BLOB));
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
INSERT INTO runs VALUES (463611187167234054, 2, 1775, CAST('{"id":463611187167234054,"flow":"batch","version":1,"status":"waiting","startedAt":1798903841000000,"instances":4}' AS BLOB), 1, NULL, 'batch', NULL, NULL);
INSERT INTO runs VALUES (463611187167234055, 3, 838, CAST('{"id":463611187167234055,"flow":"review","version":1,"status":"complete","caller":{"run":463611187167234054,"path":"invoices/0/review","depth":1},"startedAt":1798903841000000,"endedAt":1798903841000000,"instances":2,"ending":{"status":"complete","output":{"at":"signed"}}}' AS BLOB), 2, NULL, 'review', NULL, 463611187167234054);
INSERT INTO runs VALUES (463611187167234056, 2, 303, CAST('{"id":463611187167234056,"flow":"review","version":1,"status":"waiting","caller":{"run":463611187167234054,"path":"invoices/1/review","depth":1},"startedAt":1798903841000000,"instances":1}' AS BLOB), 1, NULL, 'review', NULL, 463611187167234054);
INSERT INTO runs VALUES (463611187167234063, 2, 303, CAST('{"id":463611187167234063,"flow":"review","version":1,"status":"waiting","caller":{"run":463611187167234054,"path":"invoices/2/review","depth":1},"startedAt":1798903841000000,"instances":1}' AS BLOB), 1, NULL, 'review', NULL, 463611187167234054);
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
INSERT INTO run_rows VALUES (463611187167234054, 'trigger', 0, 0, '', NULL, CAST('
{"invoices":["a","b","c"]}' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234054, 'invoices/=items/0', 0, 0, '', NULL, CAST('
"a"
"b"
"c"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234055, 'trigger', 0, 0, '', NULL, CAST('
"a"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234056, 'trigger', 0, 0, '', NULL, CAST('
"b"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234054, 'invoices', 1, 1, 'running', CAST('{"kind":"each","began":1798903841000000,"in":{"at":"trigger"},"total":3,"limit":2,"next":3,"done":1,"perChunk":64,"bytes":8}' AS BLOB), NULL);
INSERT INTO run_rows VALUES (463611187167234054, 'invoices/0/review', 2, 0, 'complete', CAST('{"kind":"call","began":1798903841000000,"ended":1798903841000000,"in":{"at":"invoices/=items/0"},"out":{"at":"invoices/0/review"},"run":463611187167234055}' AS BLOB), CAST('
"a:ann"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234054, 'invoices/1/review', 3, 1, 'waiting', CAST('{"kind":"call","began":1798903841000000,"in":{"at":"invoices/=items/0","line":1},"run":463611187167234056}' AS BLOB), NULL);
INSERT INTO run_rows VALUES (463611187167234055, 'sign', 1, 0, 'complete', CAST('{"kind":"wait","began":1798903841000000,"ended":1798903841000000,"in":{"at":"trigger"},"out":{"at":"trigger","wait":463611187167234059},"wait":463611187167234059,"outcome":"complete"}' AS BLOB), NULL);
INSERT INTO run_rows VALUES (463611187167234056, 'sign', 1, 1, 'waiting', CAST('{"kind":"wait","began":1798903841000000,"in":{"at":"trigger"},"wait":463611187167234060}' AS BLOB), NULL);
INSERT INTO run_rows VALUES (463611187167234055, 'signed', 2, 0, 'complete', CAST('{"kind":"set","began":1798903841000000,"ended":1798903841000000,"in":{"at":"trigger","wait":463611187167234059},"out":{"at":"signed"}}' AS BLOB), CAST('
"a:ann"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234054, 'invoices/=results/0', 0, 0, '', NULL, CAST('
"a:ann"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234063, 'trigger', 0, 0, '', NULL, CAST('
"c"' AS BLOB));
INSERT INTO run_rows VALUES (463611187167234054, 'invoices/2/review', 4, 1, 'waiting', CAST('{"kind":"call","began":1798903841000000,"in":{"at":"invoices/=items/0","line":2},"run":463611187167234063}' AS BLOB), NULL);
INSERT INTO run_rows VALUES (463611187167234063, 'sign', 1, 1, 'waiting', CAST('{"kind":"wait","began":1798903841000000,"in":{"at":"trigger"},"wait":463611187167234065}' AS BLOB), NULL);
CREATE INDEX run_rows_by_seq ON run_rows (run_id, seq) WHERE seq > 0;
CREATE INDEX run_rows_live ON run_rows (run_id, path) WHERE live = 1;
CREATE TABLE wakes (
    id      INTEGER PRIMARY KEY,
    run_id  INTEGER NOT NULL,
    payload BLOB NOT NULL
) STRICT;
CREATE INDEX wakes_by_run ON wakes (run_id);
CREATE TABLE requests (
    id      INTEGER PRIMARY KEY,
    payload BLOB NOT NULL
) STRICT;
