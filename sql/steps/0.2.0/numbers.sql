-- What a numeric column needs besides its buckets. All are NULL in a model of 0.1.0.
ALTER TABLE sqldi._columns
    -- For a time of day: where the circle is cut open. An earlier time counts as the next day's.
    ADD day_start double precision,
    -- The starts and ends of the ranges that are near the trained values. The last may have no end.
    ADD near_bounds double precision[],
    -- For a timestamp: one or two runs of 168 tokens, with one for each hour of the week.
    ADD week_tokens text[];
ALTER TABLE sqldi._columns ALTER day_start SET STATISTICS 0, ALTER near_bounds SET STATISTICS 0,
    ALTER week_tokens SET STATISTICS 0;
ALTER TYPE sqldi._model_column
    ADD ATTRIBUTE day_start double precision, ADD ATTRIBUTE near_bounds double precision[],
    ADD ATTRIBUTE week_tokens text[];
