-- Labels are only ever added. A rater's latest on a pair stands, and one that settles a dispute stands apart.
ALTER TABLE labels RENAME TO old_labels;
CREATE TABLE labels (
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    replies TEXT NOT NULL,
    rater TEXT NOT NULL,
    settles INTEGER NOT NULL,
    given_at INTEGER NOT NULL,
    shifted INTEGER NOT NULL,
    PRIMARY KEY (item, repeat, replies, rater, settles, given_at, shifted)
) STRICT;
INSERT INTO labels SELECT item, repeat, replies, 'unnamed', 0, 0, shifted FROM old_labels;
DROP TABLE old_labels;

-- The pairs that each sample took, from which a label's chance follows. A sample is that of one judge's verdicts.
CREATE TABLE draws (
    sample TEXT NOT NULL,
    item TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    replies TEXT NOT NULL,
    flagged INTEGER NOT NULL,
    flagged_share REAL NOT NULL,
    was_labelled INTEGER NOT NULL,
    PRIMARY KEY (sample, item, repeat, replies)
) STRICT;
