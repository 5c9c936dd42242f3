-- A predicted column. `definition` is NULL if it had no values. `votes` and `codes` go in a FROM.
-- `outcome_rows` and `shares` count from 0, the outcome "a label that no other row has".
CREATE TYPE sqldi._predictor AS (
    object regclass, column_name text, model sqldi._model_column, modifier integer, definition jsonb,
    votes text, codes text, outcome_rows bigint[], shares double precision[],
    cuts double precision[], centres double precision[]);

-- A row as a predictor sees it. The first three arrays run side by side. `outcome`, `token` and
-- `number` are of the predicted cell, and `own` is its outcome if the row was counted, or else -1.
CREATE TYPE sqldi._coded_row AS (
    place integer, sources integer[], codes bigint[], weights double precision[], fold integer,
    slope_parts double precision[], own integer, outcome integer, token text COLLATE "C",
    number double precision);

-- A cell that an audit may report.
CREATE TYPE sqldi._suspect AS (
    column_name text, key text, value text, surprise double precision, coded sqldi._coded_row);
