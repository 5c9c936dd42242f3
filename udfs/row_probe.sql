-- Whether a trained value still has a row. extension/src/functions/row_probe.c does the same in C.

-- The equality operator by which a btree index finds the column's values. NULL unless the table has
-- such an index that begins with the `leaders`, in any order, and so does each partition and child.
CREATE OR REPLACE FUNCTION sqldi._indexed_equality(
    object regclass, column_name name, type regtype, leaders name[])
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
            CROSS JOIN generate_series(0, cardinality(leaders) - 1) AS place
            JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[place])
            JOIN pg_opclass class ON class.oid = indclass[place]
            JOIN pg_amop ON amopfamily = class.opcfamily
            WHERE indrelid = id AND attname = column_name AND indisvalid AND indpred IS NULL
              AND indnkeyatts >= cardinality(leaders) AND leaders <@ ARRAY(
                  SELECT a.attname FROM pg_attribute a WHERE a.attrelid = indrelid
                     AND a.attnum = ANY (indkey[0:cardinality(leaders) - 1]))
              AND indcollation[place] = attcollation AND amopopr = equality.oid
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
    names name[] := coalesce(model.part_names::name[], ARRAY[column_name]);
    part record;
    equality text;
    checks text[];
    conditions text[];
    ordering text[];
BEGIN
    FOR part IN
        SELECT name, type, coalesce(model.cell_type, type) AS cell_type,
               CASE WHEN model.part_names IS NULL THEN token ELSE format('key.fields[%s]', place) END AS text
        FROM unnest(names, coalesce(model.part_types, ARRAY[model.column_type]))
            WITH ORDINALITY AS listed (name, type, place)
    LOOP
        -- A token of these types, read as a value, is equal to every value that has the token.
        PERFORM FROM pg_class c, pg_type t
        WHERE c.oid = object AND t.oid = part.cell_type AND (sqldi._kind(model.kind)).has_labels
          AND (typcategory IN ('S', 'E') OR part.cell_type = ANY (
              '{int2, int4, int8, numeric, float4, float8, uuid, bool, date, time, timestamp,
                timestamptz, interval, inet, bytea}'::regtype[]))
          AND has_schema_privilege(typnamespace, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')
          AND NOT row_security_active(object) AND has_column_privilege(object, (
              SELECT attnum FROM pg_attribute WHERE (attrelid, attname) = (object, part.name)), 'SELECT');
        equality := CASE WHEN FOUND
                         THEN sqldi._indexed_equality(object, part.name, part.cell_type, names) END;
        IF equality IS NULL THEN
            RETURN NULL;
        END IF;
        checks := checks || format('pg_input_is_valid(%s, %L)', part.text, format_type(part.type, -1));
        conditions := conditions || format(
            'source.%I %s ANY (ARRAY[%s::%s::%s])', part.name, equality, part.text,
            format_type(part.type, -1), format_type(part.cell_type, -1));
        ordering := ordering || format('source.%I', part.name);
    END LOOP;
    -- ANY and ORDER BY keep the planner from a table scan, which a deleted value would run to its end.
    RETURN format(
        CASE WHEN model.part_names IS NULL THEN '%s'
             ELSE '(SELECT %s FROM sqldi._row_fields(%s) AS key (fields))' END,
        format('CASE WHEN %s THEN (SELECT true FROM %s AS source WHERE %s ORDER BY %s LIMIT 1) END',
               array_to_string(checks, ' AND '), object, array_to_string(conditions, ' AND '),
               array_to_string(ordering, ', ')), token);
END
$$;
