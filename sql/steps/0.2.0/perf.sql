-- What 0.2.0 changes in the tables of sqldi_perf, and the functions and views that it removes.
-- A new database runs this too, so write DROP ... IF EXISTS. See docs/development.md.

DROP PROCEDURE IF EXISTS sqldi_perf._add_counter_source;
