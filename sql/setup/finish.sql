-- Runs after the files of a manifest.

CALL pg_temp.hand_over();

DROP ROUTINE IF EXISTS pg_temp.is_new, pg_temp.hand_over, pg_temp.grant_once, pg_temp.restrict_once,
    pg_temp.add_counter_source;
DROP TABLE pg_temp.older_objects;
DROP VIEW pg_temp.our_objects;
