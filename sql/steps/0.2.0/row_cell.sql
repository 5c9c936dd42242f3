-- One cell of a row that was given as jsonb. `place` counts the rows of a call from 1.
CREATE TYPE sqldi._row_cell AS (place integer, spelling text, tokens text[] COLLATE "C");

CALL pg_temp.retire('sqldi._usual_shares(regclass, text)');
