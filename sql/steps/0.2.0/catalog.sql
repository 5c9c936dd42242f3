-- What 0.2.0 changes in the tables and types of the schema sqldi, and the functions and views that
-- it removes. A new database runs this too. See docs/development.md.

-- sqldi._kind lists the kinds.
ALTER TABLE sqldi._columns DROP CONSTRAINT _columns_kind_check;
CALL pg_temp.retire('sqldi._token_in(sqldi._model_column, text)');
-- Its parameter has another name, which CREATE OR REPLACE cannot give it.
CALL pg_temp.retire('sqldi._may_dispose_of(regclass)');

-- A worker of 0.1.0 then takes no more jobs. It connects again, and asks to be upgraded.
CALL pg_temp.retire('sqldi._claim_job(uuid, interval)');
