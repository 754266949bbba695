-- From format 1 to format 2. The old rows of `memories` have no basis, so they are rebuilt when they are next needed.

-- Who picked the label's post: 'random', 'asked', 'given' or 'volunteered'. Format 1 took every label of --labels
-- for random, so only those whose post it had drawn itself still count as that.
ALTER TABLE labels ADD COLUMN origin TEXT NOT NULL DEFAULT 'given';
UPDATE labels SET origin = 'volunteered' WHERE shown IS NOT NULL;
UPDATE labels SET origin = iif(verdicts.drawn, 'random', 'asked') FROM verdicts
    WHERE verdicts.key = labels.key AND verdicts.company = labels.company AND verdicts.asked AND labels.shown IS NULL;
ALTER TABLE labels DROP COLUMN random;
ALTER TABLE labels DROP COLUMN shown;
ALTER TABLE labels DROP COLUMN confidence;
