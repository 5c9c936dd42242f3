"""The indexes that a trained table lacks for the ranked scan."""

from collections.abc import Mapping, Sequence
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
SELECT ARRAY(SELECT attname::text
             FROM unnest(i.indkey[0:i.indnkeyatts - 1]) WITH ORDINALITY AS listed (number, place)
             LEFT JOIN pg_attribute ON (attrelid, attnum) = (i.indrelid, number) ORDER BY place)
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am am ON am.oid = c.relam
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
    connection: Connection,
    table: str,
    kinds: Mapping[str, str],
    tokens: Mapping[str, int],
    key_parts: Sequence[str] = (),
) -> list[IndexSuggestion]:
    """Suggest one for the key, and one each for the few largest categorical columns."""
    relation = find_relation(connection, table)
    is_view = relation.relkind == "v"
    if not (relation.is_stored or is_view) or not has_native_functions(connection):
        return []

    columns = {
        name: key_parts if key_parts and KINDS[kinds[name]].is_key else [name] for name in tokens
    }
    indexes = [names for (names,) in connection.execute(_LEADING_COLUMNS, [relation.oid])]
    loose = {name for (name,) in connection.execute(_LOOSELY_COMPARED, [relation.oid])}

    def is_indexed(names: Sequence[str]) -> bool:
        return any(set(index[: len(names)]) == set(names) for index in indexes)

    lacking = sorted(
        (name for name in tokens if name not in loose and not is_indexed(columns[name])),
        key=tokens.__getitem__,
        reverse=True,
    )
    labels = [name for name in lacking if KINDS[kinds[name]].has_labels]
    keys = [name for name in labels if KINDS[kinds[name]].is_key]
    large = [name for name in labels if name not in keys and tokens[name] >= _MANY_VALUES]
    return [
        IndexSuggestion(
            name,
            tokens[name],
            None if is_view else index_statement(connection, table, columns[name]),
        )
        for name in keys + large[:_MOST_CATEGORICAL_SUGGESTIONS]
        if all(_can_be_sorted(connection, relation, column) for column in columns[name])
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
