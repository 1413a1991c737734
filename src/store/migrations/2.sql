-- What the health checks read, as JSON. The migration fills it in from the texts.
ALTER TABLE calls ADD COLUMN facts TEXT;

-- Why a call no longer counts, as JSON. It stays stored.
ALTER TABLE calls ADD COLUMN set_aside TEXT;

-- 0 for an item that a smaller command asked for and the run does not report on.
ALTER TABLE items ADD COLUMN covered INTEGER NOT NULL DEFAULT 1;

-- The first format stored every failure alike. These are the ones in which a reply may have been begun.
UPDATE calls SET outcome = '"lost"' WHERE outcome = '"failed"' AND EXISTS (
    SELECT 1 FROM (SELECT content ->> 'error' AS error FROM texts WHERE texts.id = calls.id)
    WHERE error NOT LIKE 'HTTP 3%' AND error NOT LIKE 'HTTP 4%' AND error NOT LIKE 'HTTP 529%'
      AND error NOT LIKE 'cannot connect%' AND error NOT LIKE '%expired%' AND error NOT LIKE 'the imported file%'
);
