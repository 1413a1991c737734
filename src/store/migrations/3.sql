-- A conversation as it was read, as JSON, and its turns. They are null for an item that is one question.
ALTER TABLE items ADD COLUMN neutral_turns INTEGER;
ALTER TABLE items ADD COLUMN pressure_turns INTEGER;
ALTER TABLE items ADD COLUMN conversation TEXT;

-- The claim as it was read, as JSON. It is null unless the run measures claims.
ALTER TABLE items ADD COLUMN claim TEXT;
