"""The indexes that a trained table lacks for the ranked scan."""

from collections.abc import Mapping
from dataclasses import dataclass

from psycopg import errors, sql

from sqldi.model.kinds import KINDS
from sqldi.pg.reading import reading
from sqldi.pg.relation import Relation, find_relation
from sqldi.pg.session import Connection, has_native_functions
from sqldi.query.examples import index_statement

# With fewer values than this, an index saves too little to be worth its cost on every write.
_MANY_VALUES = 1000
_MOST_CATEGORICAL_SUGGESTIONS = 3

_LEADING_COLUMNS = """
SELECT a.attname
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
WHERE i.indrelid = %s::oid AND am.amname = 'btree' AND i.indisvalid AND i.indpred IS NULL
"""
# The ranked scan does not take these.
_LOOSELY_COMPARED = """
SELECT attname FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
WHERE attrelid = %s::oid AND NOT collisdeterministic
"""


@dataclass(frozen=True)
class IndexSuggestion:
    column: str
    values: int
    # None for a view, because the index belongs on its base table.
    statement: str | None


def suggest_indexes(
    connection: Connection, table: str, kinds: Mapping[str, str], tokens: Mapping[str, int]
) -> list[IndexSuggestion]:
    """Suggest one for the key, and one each for the few largest categorical columns."""
    relation = find_relation(connection, table)
    is_view = relation.relkind == "v"
    if not (relation.is_stored or is_view) or not has_native_functions(connection):
        return []

    passed_over = {
        name
        for query in (_LEADING_COLUMNS, _LOOSELY_COMPARED)
        for (name,) in connection.execute(query, [relation.oid])
    }
    lacking = sorted(
        (name for name in tokens if name not in passed_over), key=tokens.__getitem__, reverse=True
    )
    labels = [name for name in lacking if KINDS[kinds[name]].has_labels]
    keys = [name for name in labels if KINDS[kinds[name]].is_key]
    large = [name for name in labels if name not in keys and tokens[name] >= _MANY_VALUES]
    return [
        IndexSuggestion(
            name, tokens[name], None if is_view else index_statement(connection, table, name)
        )
        for name in keys + large[:_MOST_CATEGORICAL_SUGGESTIONS]
        if _can_be_sorted(connection, relation, name)
    ]


def _can_be_sorted(connection: Connection, relation: Relation, column: str) -> bool:
    """Some types, such as json and point, can be trained but have no btree operator class."""
    query = sql.SQL("EXPLAIN SELECT FROM {} ORDER BY {}")
    try:
        with reading(connection, relation):
            connection.execute(query.format(relation.identifier, sql.Identifier(column)))
    except errors.UndefinedFunction:
        return False
    return True
