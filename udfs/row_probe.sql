-- Whether a trained value still has a row. extension/src/functions/row_probe.c does the same in C.

-- The equality operator by which a btree index finds the column's values. NULL unless the table has
-- such an index, and so does each of its partitions and children.
CREATE OR REPLACE FUNCTION sqldi._indexed_equality(object regclass, column_name name, type regtype)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    equality record;
BEGIN
    SELECT o.oid, opcmethod, opcintype,
           format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) AS spelling
    INTO equality
    FROM pg_opclass
    JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                    = (opcfamily, opcintype, opcintype, 3)
    JOIN pg_operator o ON o.oid = amopopr
    WHERE opcdefault AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
      AND has_schema_privilege(oprnamespace, 'USAGE')
      AND opcintype = (SELECT CASE WHEN typtype = 'e' THEN 'anyenum'
                                   WHEN oid = 'varchar'::regtype THEN 'text' ELSE type END
                       FROM pg_type WHERE oid = type);
    IF NOT FOUND OR EXISTS (
        WITH RECURSIVE member (id) AS (
            SELECT object::oid UNION SELECT inhrelid FROM pg_inherits JOIN member ON inhparent = id)
        SELECT FROM member, LATERAL (SELECT * FROM pg_class WHERE oid = id OFFSET 0) AS c
        WHERE relkind <> 'p' AND NOT pg_is_other_temp_schema(relnamespace) AND NOT EXISTS (
            SELECT FROM pg_index
            JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
            JOIN pg_opclass class ON class.oid = indclass[0]
            JOIN pg_amop ON amopfamily = class.opcfamily
            WHERE indrelid = id AND attname = column_name AND indisvalid AND indpred IS NULL
              AND indcollation[0] = attcollation AND amopopr = equality.oid
              AND (class.opcmethod, class.opcintype) = (equality.opcmethod, equality.opcintype)
              AND relispopulated AND (relpersistence = 'p' OR NOT pg_is_in_recovery())
            OFFSET 0))
    THEN
        RETURN NULL;
    END IF;
    RETURN equality.spelling;
END
$$;

-- An SQL condition that the column has a row with this token, which is an expression. NULL if the
-- caller may not see all of its rows, or no index can tell.
CREATE OR REPLACE FUNCTION sqldi._has_row_sql(
    object regclass, column_name name, model sqldi._model_column, token text)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    cell_type regtype := coalesce(model.cell_type, model.column_type);
    equality text;
BEGIN
    -- A token of these types, read as a value, is equal to every value that has the token.
    PERFORM FROM pg_class c, pg_type t
    WHERE c.oid = object AND t.oid = cell_type AND (sqldi._kind(model.kind)).has_labels
      AND (typcategory IN ('S', 'E') OR cell_type = ANY (
          '{int2, int4, int8, numeric, float4, float8, uuid, bool, date, time, timestamp,
            timestamptz, interval, inet, bytea}'::regtype[]))
      AND has_schema_privilege(typnamespace, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')
      AND has_column_privilege(object, column_name::text, 'SELECT') AND NOT row_security_active(object);
    IF FOUND THEN
        equality := sqldi._indexed_equality(object, column_name, cell_type);
    END IF;
    -- ANY and ORDER BY keep the planner from a table scan, which a deleted value would run to its end.
    RETURN CASE WHEN equality IS NOT NULL THEN format(
        'CASE WHEN pg_input_is_valid(%1$s, %2$L) THEN ('
        'SELECT true FROM %3$s AS source WHERE source.%4$I %5$s ANY (ARRAY[%1$s::%2$s::%6$s]) '
        'ORDER BY source.%4$I LIMIT 1) END',
        token, format_type(model.column_type, -1), object, column_name, equality,
        format_type(cell_type, -1)) END;
END
$$;
