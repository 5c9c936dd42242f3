-- What it takes to make the vector of a row that was not trained on. All are NULL in a model of 0.1.0.

-- The last coordinate of a full row, and the mean of all rows' vectors. With a key, both are the key's.
ALTER TABLE sqldi._models ADD row_constant real, ADD row_centroid real[];
-- The scale of a token without a working vector, and what a cell adds to its row's fill.
ALTER TABLE sqldi._columns ADD novelty real, ADD fill_share double precision;
ALTER TYPE sqldi._model_column
    ADD ATTRIBUTE token_version integer, ADD ATTRIBUTE row_constant real,
    ADD ATTRIBUTE row_centroid real[], ADD ATTRIBUTE novelty real,
    ADD ATTRIBUTE fill_share double precision;
-- It now takes the model's token definition.
CALL pg_temp.retire('sqldi._stage_model(regclass, integer, jsonb)');

CALL pg_temp.retire('sqldi._column_parts(regclass, text, text, @extschema:vector@.vector)');
