-- What 0.2.0 changes in the tables and types of the schema sqldi, and the functions and views that
-- it removes. A new database runs this too, so write DROP ... IF EXISTS. See docs/development.md.

-- sqldi._kind lists the kinds.
ALTER TABLE sqldi._columns DROP CONSTRAINT _columns_kind_check;
DROP FUNCTION IF EXISTS sqldi._token_in;
-- Its parameter has another name, which CREATE OR REPLACE cannot give it.
DROP FUNCTION IF EXISTS sqldi._may_dispose_of;

-- A worker of 0.1.0 then takes no more jobs. It connects again, and asks to be upgraded.
DROP FUNCTION IF EXISTS sqldi._claim_job(uuid, interval);
