-- What 0.2.0 changes in the tables of sqldi_perf, and the functions and views that it removes.
-- A new database runs this too. See docs/development.md.

CALL pg_temp.retire('sqldi_perf._add_counter_source(text)');
