-- What to do about each chain of lock waits. The mildest command that frees the most comes first.

INSERT INTO sqldi_perf._defaults VALUES
    ('finding_lock_seconds', 5, 'Lock wait above which the root blocker is a finding');

CREATE OR REPLACE VIEW sqldi_perf._lock_findings AS
WITH waits AS MATERIALIZED (
    SELECT *, root_blocker_pid = ANY (pg_blocking_pids(pid)) AS is_direct,
           -- Applications queue for advisory locks by design. A concurrent index build waits for
           -- older transactions to end, and meanwhile lets all reads and writes through.
           locktype IN ('advisory', 'virtualxid') AS is_patient
    FROM sqldi_perf.lock_waits WHERE root_blocker_pid IS NOT NULL
), chains AS (
    SELECT root_blocker_pid AS root, count(*) AS sessions, date_part('epoch', max(waiting_for)) AS seconds,
           string_agg(DISTINCT relation, ', ') AS relations, bool_and(is_patient) AS is_patient,
           bool_and(locktype = 'advisory') AS is_advisory,
           -- A change of a table's design, behind which all the others have queued.
           CASE WHEN count(*) FILTER (WHERE is_direct) = 1
                THEN max(pid) FILTER (WHERE is_direct AND locktype = 'relation'
                                        AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))
           END AS queued
    FROM waits GROUP BY 1
)
SELECT root, CASE WHEN is_patient THEN 1 WHEN lets_finish AND sessions = 1 THEN 2 ELSE 3 END AS severity,
       CASE root WHEN 0 THEN 'a prepared transaction' ELSE 'session ' || root END AS subject,
       concat(format('blocks %s session(s), for up to %s s', sessions, round(seconds)), ', on ' || relations,
              CASE WHEN is_advisory THEN ', by an advisory lock that they chose to wait for'
                   WHEN is_patient THEN ', which must outwait it but hold up no reads or writes' END,
              '; ' || s.who, '; ' || nullif(s.doing, ''),
              CASE WHEN lets_finish THEN format(
                  '. Whoever else needs the table queues behind session %s (%s; %s)', queued, q.who, q.doing) END) AS evidence,
       CASE WHEN lets_finish
            THEN format('SELECT pg_cancel_backend(%s); -- frees all the others. Run its statement again later', queued)
            WHEN root = 0 THEN 'TABLE pg_prepared_xacts; -- then COMMIT or ROLLBACK PREPARED'
            WHEN is_patient OR s.is_long_work OR s.state IS NULL OR s.state = 'idle'
            THEN format('SELECT * FROM sqldi_perf.lock_waits WHERE root_blocker_pid = %s; -- let it finish, or ask its owner', root)
            WHEN s.state = 'active' THEN format('SELECT pg_cancel_backend(%s); -- its statement fails', root)
            ELSE format('SELECT pg_terminate_backend(%s); -- rolls its transaction back', root) END AS command
FROM chains LEFT JOIN sqldi_perf._sessions s ON s.pid = root LEFT JOIN sqldi_perf._sessions q ON q.pid = queued,
LATERAL (SELECT queued IS NOT NULL AND (sessions > 1 OR s.is_long_work OR s.state = 'active') IS TRUE) l (lets_finish)
WHERE seconds >= (SELECT sqldi_perf._setting('finding_lock_seconds'))
ORDER BY sessions DESC;
