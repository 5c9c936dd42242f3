"""From a model version to a file. Whoever may use the model may export it."""

from contextlib import ExitStack, closing
from pathlib import Path

from psycopg import sql

from sqldi.errors import InputError, SqldiError
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, fetch_row, read_only
from sqldi.spelling import command
from sqldi.store.model_file import write_model_file
from sqldi.store.parts import VECTORS, part_tables
from sqldi.store.stored_model import train_hint
from sqldi.store.versions import ModelVersion, find_version, require_readable

# Field by field, so that a change to the catalog cannot change the format.
_MANIFEST = """
SELECT to_jsonb(model) FROM (
    SELECT object::text AS table, version, token_version, dimensions, source_rows, options,
           trained_at, learned_at, row_constant::float8, row_centroid::float8[],
           (SELECT jsonb_build_object('asked', now -> 'asked', 'tables', jsonb_agg(
                       listed - '{sources, is_own}'::text[] ORDER BY place))
            FROM sqldi._current_related(related, related_ids) AS now,
                 jsonb_array_elements(now -> 'tables') WITH ORDINALITY AS t (listed, place)
            GROUP BY now) AS related,
           (SELECT jsonb_agg(trained ORDER BY id) FROM (
                SELECT column_id AS id, column_name AS name, kind, t.typname AS type, tokens, rows,
                       centroid::float8[], origin::text, cuts, bucket_tokens, bucket_lows,
                       bucket_highs, bucket_rows, null_positions, labels IS NOT NULL AS is_enum,
                       novelty::float8, fill_share, day_start, near_bounds, week_tokens, path,
                       sqldi._relabel_all(null_tokens, old_tokens, new_tokens) AS null_tokens,
                       (SELECT jsonb_agg(jsonb_build_object(
                                   'name', p.column_name, 'type', typname,
                                   'is_enum', p.labels IS NOT NULL) ORDER BY key_place)
                        FROM sqldi._readable_key_parts p
                        LEFT JOIN pg_type
                            ON oid = CASE WHEN is_lost THEN p.column_type ELSE present_type END
                        WHERE (p.object, p.model_id) = (c.object, c.model_id) AND c.is_composite)
                           AS key_parts
                FROM sqldi._usable_columns c
                LEFT JOIN pg_attribute ON (attrelid, attnum) = (c.object::oid, column_number)
                    AND sqldi._is_lossless(kind, column_type, atttypid, labels)
                LEFT JOIN pg_type t ON t.oid = coalesce(
                    sqldi._reading_type(kind, column_type, atttypid), column_type)
                LEFT JOIN sqldi._relabeling(label_tokens, labels, label_ids)
                    ON (sqldi._kind(kind)).has_labels
                -- A column that a refresh went without has nothing to export.
                WHERE (c.object, c.model_id) = (m.object, m.model_id)
                  AND (tokens > 0 OR NOT is_dropped)) AS trained) AS columns
    FROM sqldi._listed_models m WHERE model_id = %s) AS model
"""

# A file cannot say that its keys are spelled with labels that have been renamed since.
_REQUIRE_CURRENT_KEY = """
SELECT sqldi._key_parts(object, model_id) FROM sqldi._readable_key_parts
WHERE model_id = %s AND is_changed AND NOT is_lost
"""


def export_model(
    connection: Connection, relation: Relation, path: Path, version: int | None = None
) -> ModelVersion:
    """Write `version`, or the deployed one, or else the latest. Needs an autocommit connection."""
    with read_only(connection, {"extra_float_digits": "1", "TimeZone": "UTC"}):
        chosen = find_version(connection, relation, version)
        require_readable(connection, relation, chosen)
        (manifest,) = fetch_row(connection, _MANIFEST, [chosen.model_id])
        connection.execute(_REQUIRE_CURRENT_KEY, [chosen.model_id])
        if None in (x for t in (manifest["related"] or {}).get("tables", ()) for x in t["columns"]):
            raise InputError(
                f"The model of {relation.name} learned from a table or a column that has been "
                "dropped, so no database could import it.",
                f"Run {command('refresh', relation.name)} first.",
            )
        tables = part_tables(connection, chosen.model_id)
        count = sql.SQL("SELECT count(*) FROM {}").format(tables[VECTORS].readable)
        if fetch_row(connection, count)[0] != chosen.tokens:
            raise SqldiError(
                f"The model of {relation.name} is damaged: it has gained or lost vectors.",
                train_hint(connection, relation),
            )
        with ExitStack() as copies:
            parts = {
                part: copies.enter_context(closing(table.chunks(connection)))
                for part, table in tables.items()
            }
            write_model_file(path, manifest, parts)
    return chosen
