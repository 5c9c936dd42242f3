-- What 0.2.0 changes in the tables and types of the schema sqldi, and the functions and views that
-- it removes. A new database runs this too, so write DROP ... IF EXISTS. See docs/development.md.

-- sqldi._kind lists the kinds.
ALTER TABLE sqldi._columns DROP CONSTRAINT _columns_kind_check;
DROP FUNCTION IF EXISTS sqldi._token_in;
