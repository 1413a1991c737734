-- A rater took back the labels that they had given to a pair until then. The labels stay stored.
CREATE TABLE withdrawals (
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    replies TEXT NOT NULL,
    rater TEXT NOT NULL,
    withdrawn_at INTEGER NOT NULL,
    PRIMARY KEY (item, repeat, replies, rater, withdrawn_at)
) STRICT;
