-- A model version is its rows in the catalog, and a table in sqldi_models for each of its parts.
-- Whatever is listed here is staged, sealed, guarded, dumped, exported, handed to a new owner and
-- dropped with its version. A version need not have every part.

-- A part's table must have the column column_id, which is above 0.
CREATE OR REPLACE VIEW sqldi._parts (
    part, name_suffix, definition, fields, indexed, analyzed, is_for_owner) AS
VALUES (
    'vectors', '',
    -- The hash is a column, not an index expression, so that the index serves its view too.
    -- An embedding is the mean of its rows' vectors, with own_share of its own working vector kept.
    -- %1$s is the model's dimensions, and %2$s is one less.
    $$token_hash bigint NOT NULL GENERATED ALWAYS AS (hashtextextended(token, 0)) STORED,
      rows       bigint NOT NULL,
      column_id  smallint NOT NULL,
      token      text COLLATE "C" NOT NULL,
      embedding  @extschema:vector@.vector(%1$s) NOT NULL,
      working    @extschema:vector@.vector(%2$s),
      own_share  real$$,
    -- In the order of a model file, which must not change.
    '{column_id, rows, token, embedding, working, own_share}'::name[],
    'column_id, token_hash',
    'column_id, token_hash, rows', false
), (
    -- The working vectors of the values that a refresh did not find. A digest would confirm a guess
    -- at a deleted value, so only the owner may read it.
    'dormant', '_dormant',
    $$column_id smallint NOT NULL,
      digest    uuid NOT NULL,
      working   @extschema:vector@.vector(%2$s) NOT NULL$$,
    '{column_id, digest, working}', 'column_id', 'column_id', true
), (
    -- A row for each predicted column that has values. store/model_file.py describes these parts.
    'predictors', '_predictors',
    $$column_id  smallint NOT NULL,
      definition jsonb NOT NULL,
      evaluation jsonb NOT NULL$$,
    '{column_id, definition, evaluation}', 'column_id', 'column_id', false
), (
    -- For each code of each of a predicted column's sources, its rows with each outcome.
    'votes', '_votes',
    $$code         bigint NOT NULL,
      rows         bigint NOT NULL,
      column_id    smallint NOT NULL,
      source       smallint NOT NULL,
      outcomes     integer[] NOT NULL,
      outcome_rows integer[] NOT NULL,
      effects      double precision[]$$,
    '{column_id, source, code, rows, outcomes, outcome_rows, effects}',
    'column_id, source, code', 'column_id, source', false
), (
    -- The numbers by which the votes know a column's tokens.
    'codes', '_codes',
    $$token_hash bigint NOT NULL GENERATED ALWAYS AS (hashtextextended(token, 0)) STORED,
      rows       bigint NOT NULL,
      code       integer NOT NULL,
      column_id  smallint NOT NULL,
      token      text COLLATE "C" NOT NULL,
      PRIMARY KEY (column_id, code)$$,
    '{column_id, rows, token, code}', 'column_id, token_hash', 'column_id, token_hash, code', false
), (
    -- A recommender offers one column's tokens, its items, to those of its `partner` column.
    -- Codes count from 1, for the item with the most holders.
    'items', '_items',
    $$token_hash bigint NOT NULL GENERATED ALWAYS AS (hashtextextended(token, 0)) STORED,
      code       integer NOT NULL,
      holders    integer NOT NULL,
      column_id  smallint NOT NULL,
      partner    smallint NOT NULL,
      token      text COLLATE "C" NOT NULL,
      PRIMARY KEY (column_id, code, partner)$$,
    '{column_id, partner, code, holders, token}', 'column_id, token_hash',
    'column_id, partner, token_hash, code', false
), (
    -- The codes of the partner column's items that share a row with a token, in ascending order.
    'holdings', '_holdings',
    $$token_hash bigint NOT NULL GENERATED ALWAYS AS (hashtextextended(token, 0)) STORED,
      column_id  smallint NOT NULL,
      partner    smallint NOT NULL,
      token      text COLLATE "C" NOT NULL,
      codes      integer[] NOT NULL$$,
    '{column_id, partner, token, codes}', 'column_id, token_hash', 'column_id, partner, token_hash',
    false
), (
    -- What holding an item adds to the scores of other items, in millionths.
    'neighbors', '_neighbors',
    $$code      integer NOT NULL,
      column_id smallint NOT NULL,
      partner   smallint NOT NULL,
      codes     integer[] NOT NULL,
      weights   integer[] NOT NULL$$,
    '{column_id, partner, code, codes, weights}', 'column_id, code, partner',
    'column_id, partner, code', false);
CALL pg_temp.grant_once('SELECT', 'sqldi._parts');

CREATE OR REPLACE FUNCTION sqldi._vector_table_name(model_id uuid) RETURNS name
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('m_' || replace(model_id::text, '-', ''))::name;

-- The table is found by its name. A regclass in the catalog would fail a restore that lacks it.
CREATE OR REPLACE FUNCTION sqldi._vector_table(model_id uuid) RETURNS regclass
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_regclass('sqldi_models.' || sqldi._vector_table_name(model_id));

-- The parts that a version has. Anyone can take a free name, so callers must check the owner.
CREATE OR REPLACE FUNCTION sqldi._part_tables(model_id uuid)
RETURNS TABLE (part text, part_table regclass)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT part, found
    FROM sqldi._parts,
         to_regclass('sqldi_models.' || sqldi._vector_table_name(model_id) || name_suffix) AS found
    WHERE found IS NOT NULL;
END;
