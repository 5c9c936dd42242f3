-- See sql/api/matching.sql.
ALTER TABLE sqldi._jobs DROP CONSTRAINT _jobs_task_check,
    ADD CONSTRAINT _jobs_task_check CHECK (task IN ('train', 'refresh', 'match'));
