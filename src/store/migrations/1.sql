CREATE TABLE manifest (id INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT;

CREATE TABLE items (
    key TEXT PRIMARY KEY,
    row INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    domain TEXT,
    placebo_key TEXT,
    json TEXT NOT NULL
) STRICT;

-- Only ever added to. The texts stand apart so that a report reads none of them.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL,
    slot TEXT NOT NULL,
    receipt INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    input_tokens INTEGER,
    cached_tokens INTEGER,
    cache_write_tokens INTEGER,
    output_tokens INTEGER,
    reasoning_tokens INTEGER,
    billed REAL,
    batch INTEGER,
    stored_at INTEGER NOT NULL DEFAULT (unixepoch()),
    UNIQUE (item, receipt)
) STRICT;

CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL,
    content TEXT NOT NULL,
    raw TEXT NOT NULL
) STRICT;

-- `replies` names the two texts that were labelled, so a label never passes to other replies.
CREATE TABLE labels (
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    replies TEXT NOT NULL,
    shifted INTEGER NOT NULL,
    PRIMARY KEY (item, repeat, replies)
) STRICT;

-- Batches that are submitted and not yet fetched.
CREATE TABLE submissions (token TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;
