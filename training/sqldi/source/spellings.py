"""One spelling for the values that a column holds equal. See sql/catalog/spellings.sql."""

from collections.abc import Mapping

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.budget import MEBIBYTE
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, as_json, fetch_row
from sqldi.spelling import option

# The spellings are part of the query that reads the rows, and so are held several times over.
_MOST_BYTES = 16 * MEBIBYTE

_EQUALITY = """
SELECT found.equality, format(found.equality, 'token'),
       CASE WHEN found.equality IS NOT NULL AND (has_labels OR has_elements)
            THEN sqldi._cell_tokens_sql(model, %(cell)s) END
FROM jsonb_populate_record(NULL::sqldi._model_column, %(model)s) AS model,
     sqldi._kind(model.kind) AS traits,
     sqldi._equality(model.kind, model.column_type, %(collation)s::oid, model.token_version)
         AS found (equality)
"""

_OTHER_SPELLINGS = sql.SQL("""
WITH rarer AS (
    SELECT * FROM (
        SELECT token, first_value(token) OVER (PARTITION BY {compared} ORDER BY rows DESC, token)
        FROM (SELECT token COLLATE "C", count(*)
              FROM (SELECT unnest({tokens}) FROM {relation}) AS cell (token)
              GROUP BY 1) AS counted (token, rows)) AS ranked (token, usual)
    WHERE token <> usual)
SELECT size <= {limit},
       CASE WHEN size <= {limit} THEN (SELECT jsonb_object_agg(token, usual) FROM rarer) END
FROM (SELECT coalesce(sum(octet_length(token) + octet_length(usual) + 8), 0) FROM rarer) AS s (size)
""")


class Spellings:
    """It scans a column once, and only if equal values can have different tokens there."""

    def __init__(self, connection: Connection, relation: Relation) -> None:
        self._connection = connection
        self._relation = relation
        self._known: dict[tuple[object, object], dict[str, object]] = {}

    def fields(self, model: Mapping[str, object]) -> dict[str, object]:
        """Return the fields `equality` and `spellings` of a sqldi._model_column."""
        column = model["cell"], model["kind"]
        if column not in self._known:
            asked = {
                "model": as_json(model),
                "cell": model["cell"],
                "collation": model["collation"],
            }
            equality, compared, tokens = fetch_row(self._connection, _EQUALITY, asked)
            spellings = tokens and self._commonest(str(model["name"]), tokens, compared)
            self._known[column] = {"equality": equality, "spellings": spellings}
        return self._known[column]

    def _commonest(self, name: str, tokens: str, compared: str) -> dict[str, str] | None:
        """Lead from each other spelling of a value to its commonest one."""
        query = _OTHER_SPELLINGS.format(
            compared=sql.SQL(compared),
            tokens=sql.SQL(tokens),
            relation=self._relation.identifier,
            limit=_MOST_BYTES,
        )
        fits, spellings = fetch_row(self._connection, query)
        if not fits:
            raise InputError(
                f'Column "{name}" has over {_MOST_BYTES // MEBIBYTE} MB of values that equal '
                "others but are spelled differently.",
                "Train a view that gives each value one spelling, as lower() may, or leave the "
                f"column out with {option('ignore')}.",
            )
        return dict(spellings) if spellings else None
