-- All that needs attention, in one list.

-- Each source gives its own worst first. They take turns, so that a thousand tables to analyze
-- cannot push the one finding of another view off the screen.
CREATE OR REPLACE VIEW sqldi_perf.findings AS
SELECT severity, source, subject, evidence, command
FROM (SELECT *, row_number() OVER () AS place
      -- The present state has no part in a period that has ended.
      FROM (SELECT * FROM sqldi_perf._server_findings WHERE (SELECT sqldi_perf._period_is_open())
            UNION ALL TABLE sqldi_perf._activity_findings
            UNION ALL SELECT * FROM sqldi_perf._relation_findings WHERE (SELECT sqldi_perf._period_is_open())) found
     ) listed
ORDER BY severity DESC, row_number() OVER (PARTITION BY severity, source ORDER BY place), place;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.findings');
COMMENT ON VIEW sqldi_perf.findings IS
    'What needs attention? The advice of the other views, worst first';
COMMENT ON COLUMN sqldi_perf.findings.severity IS '3 is urgent, 2 a warning, 1 a hint';
COMMENT ON COLUMN sqldi_perf.findings.source IS 'The view that found it, and tells more';
COMMENT ON COLUMN sqldi_perf.findings.subject IS
    'The relation, session, statement, replica or setting';
COMMENT ON COLUMN sqldi_perf.findings.evidence IS 'What was measured';
COMMENT ON COLUMN sqldi_perf.findings.command IS
    'The SQL that would mend it, or show its cause. Nothing runs it for you';
