"""What the model and the source rows hold for some values of a column."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import psycopg
from psycopg import errors, sql

from sqldi.model.arrays import Vectors
from sqldi.model.columns import Family
from sqldi.model.naming import is_named_as_identifier
from sqldi.query.deployed import Deployed, TrainedColumn, joined

Rows: TypeAlias = list[tuple[Any, ...]]

_FEW_LABELS, _MANY_LABELS = 20, 1000

# Up to this many tokens, looking for their rows is quicker than reading all.
_FEW_TOKENS = 5000

# Unlike sqldi.embeddings, this reads only the vectors that a query goes on to use.
_STORED = """
SELECT format('(SELECT token AS value, rows, embedding FROM %s WHERE column_id = %s) AS stored',
              sqldi._vectors_sql(model), model.column_id)
FROM sqldi._resolve($1::oid, $2) AS model
"""
_VECTORS = sql.SQL("""
SELECT value, embedding FROM {stored}
WHERE rows >= $2 AND ($1::text[] IS NULL OR value = ANY ($1)) AND {passing}
ORDER BY value COLLATE "C"
""")
_SAMPLE = sql.SQL("""
SELECT value FROM {stored} WHERE {passing} ORDER BY hashtext(value), value COLLATE "C" LIMIT $1
""")
_MATCHING = sql.SQL("""
SELECT value FROM (
    SELECT value, rows FROM {values} WHERE strpos(lower(value COLLATE "default"), lower($1)) > 0
    LIMIT $2) AS some_values
GROUP BY value
ORDER BY lower(value) <> lower($1), NOT starts_with(lower(value), lower($1)), sum(rows) DESC,
         length(value), value
LIMIT $3
""")

# Each value counts once, so each of its n rows weighs 1/n. Traits rank by `excess`,
# which is high for a token that is both frequent in the segment and rarer outside it.
_TRAITS = sql.SQL("""
WITH member AS (
    SELECT * FROM unnest($1::text[], $2::integer[], $3::integer[])
        AS m ("sqldi token", "sqldi segment", "sqldi step")
), kept AS (
    SELECT *, 1::float8 / count(*) OVER (PARTITION BY "sqldi token") AS "sqldi weight"
    FROM (SELECT source.*, own.token AS "sqldi token", row_number() OVER () AS "sqldi row"
          FROM {rows}) AS numbered JOIN member USING ("sqldi token")
    WHERE hashint8("sqldi row") % "sqldi step" = 0
), held AS (
    SELECT "sqldi segment" AS segment, cell.name, trait.token, sum("sqldi weight") AS members
    FROM kept AS source,
         LATERAL (VALUES {cells}) AS cell (name, tokens), unnest(cell.tokens) AS trait (token)
    WHERE trait.token IS NOT NULL GROUP BY 1, 2, 3
), shares AS (
    SELECT segment, name, token, members / size AS share,
           sum(members) OVER (PARTITION BY name, token) / total AS usual
    FROM held JOIN (
        SELECT "sqldi segment", sum("sqldi weight"), sum(sum("sqldi weight")) OVER ()
        FROM kept GROUP BY 1) AS sizes (segment, size, total) USING (segment)
), best AS (
    SELECT DISTINCT ON (segment, name) *, share * ln(share / usual) AS excess
    FROM shares WHERE share > 1.01 * usual ORDER BY segment, name, excess DESC, token
)
SELECT segment, name, token, share, usual FROM best ORDER BY segment, excess DESC, name
""")

_BUCKETS = """
SELECT token, low, high, lower_bound FROM sqldi.buckets
WHERE object = $1::oid AND deployed AND column_name = $2 AND low IS NOT NULL ORDER BY bucket
"""
_HISTOGRAM = sql.SQL("""
SELECT width_bucket({position}, $1::float8[]), count(*) FROM {table} AS source GROUP BY 1
""")


class Trait(NamedTuple):
    segment: int
    column: str
    token: str
    share: float
    usual_share: float


def _stored(model: Deployed, column: TrainedColumn) -> sql.SQL:
    return sql.SQL(model.query(_STORED, model.relation.oid, column.name)[0][0])


def sampled_tokens(
    model: Deployed, column: TrainedColumn, condition: sql.Composable | None, count: int
) -> list[str]:
    """The same tokens each time. Without a condition, some may have lost their rows."""
    passing = sql.SQL("true") if condition is None else model.passing_sql(column, condition)
    query = _SAMPLE.format(stored=_stored(model, column), passing=passing)
    return [token for (token,) in model.query(query, count)]


def matching_values(model: Deployed, column: TrainedColumn, text: str, k: int) -> list[str]:
    """Return values that hold the text, the likeliest to be meant first."""
    source = model.source_columns.get(column.name)
    if column.kind.has_buckets and source is None:
        return []
    values: sql.Composable = _stored(model, column)
    if column.kind.has_buckets and source:  # A bucket's name is no value.
        values = sql.SQL("(SELECT {}::text AS value, 1 AS rows FROM {}) AS source").format(
            source.cell, model.relation.identifier
        )
    found = model.query(_MATCHING.format(values=values), text, _FEW_TOKENS, k)
    return [value for (value,) in found]


def read_vectors(
    model: Deployed,
    column: TrainedColumn,
    condition: sql.Composable | None,
    min_rows: int = 1,
    only: Sequence[str] | None = None,
) -> tuple[list[str], Vectors]:
    passing = model.passing_sql(column, condition, only_listed=only is not None)
    query = _VECTORS.format(stored=_stored(model, column), passing=passing)
    with psycopg.RawCursor(model.connection) as cursor:
        params = [None if only is None else list(only), min_rows]
        rows = cursor.execute(query, params, binary=True).fetchall()
    if not rows:
        return [], np.empty((0, 1), np.float32)
    # pgvector sends four bytes of header, and then big-endian floats.
    packed = np.frombuffer(b"".join(vector for _, vector in rows), ">f4").reshape(len(rows), -1)
    return [token for token, _ in rows], packed[:, 1:].astype(np.float32)


def nearly_empty_keys(model: Deployed, key: TrainedColumn) -> set[str]:
    """Return the keys whose rows fill under half as many columns as the average trained row.

    Only the columns that the caller may read are counted.
    """
    columns = [c for c in model.usable_columns if not c.kind.is_key and model.may_read(c)]
    least = sum(column.rows for column in columns) / max(model.source_rows, 1) / 2
    gappy = [column for column in columns if column.rows < model.source_rows]
    least -= len(columns) - len(gappy)
    if least <= 0 or not model.may_read(key):
        return set()
    cells = [
        model.reading_sql(column)
        if column.kind.has_labels or column.kind.has_buckets
        else sql.SQL("({})[1]").format(model.tokens_sql(column))
        for column in gappy
    ]
    filled = sql.SQL(" + ").join(sql.SQL("num_nonnulls({})").format(cell) for cell in cells)
    query = sql.SQL("SELECT own.token FROM {} GROUP BY 1 HAVING max({}) < $1::float8")
    return {
        token for (token,) in model.query(query.format(model.rows_sql(key, None), filled), least)
    }


# A token has money in the C locale, which the session's may not read. So count its smallest units.
_MONEY = """1::money / (100 * sqldi._money_amount(1::money))::bigint
            * translate(token, '$,.', '')::bigint"""


def typed_values(model: Deployed, column: TrainedColumn, tokens: Sequence[str]) -> list[Any]:
    source = model.source_columns.get(column.name)
    if not column.kind.has_labels or (source and source.facts.family is Family.STRUCTURED):
        return list(tokens)
    if column.parts or (source and source.labels):
        return list(tokens)
    cast = f"token::{column.reading_type}::{column.type_name}"
    typed = sql.SQL(_MONEY if column.type_name == "money" else cast)
    query = sql.SQL(
        "SELECT {} FROM unnest($1::text[]) WITH ORDINALITY AS t (token, n) ORDER BY n"
    ).format(typed)
    return [value for (value,) in model.query(query, list(tokens))]


def typical_rows(
    model: Deployed,
    column: TrainedColumn,
    tokens: Sequence[str],
    condition: sql.Composable | None,
    only: Sequence[str] | None = None,
) -> tuple[list[str], Rows]:
    """Return the other columns' names, and each token with its row count and typical cells."""
    if not model.may_read(column):
        query = "SELECT value, rows FROM sqldi.embeddings($1::oid, $2) WHERE value = ANY ($3)"
        return [], model.query(query, model.relation.oid, column.name, list(tokens))
    names = [n for n in model.source_columns if n != column.name] if only is None else list(only)
    rows_sql = model.rows_sql(column, condition, only_listed=True)
    if column.tokens == column.rows:
        # Each token had one row at training. If that still holds, the rows need no grouping.
        cells = [sql.SQL("own.token, 1"), *(_cell(model, name) for name in names)]
        rows = model.query(sql.SQL("SELECT {} FROM {}").format(joined(cells), rows_sql), [*tokens])
        if len({row[0] for row in rows}) == len(rows):
            return names, rows
    cells = [
        sql.SQL("own.token, count(*)"),
        *(_typical(model, name, is_shown=not only) for name in names),
    ]
    grouped = sql.SQL("SELECT {} FROM {} GROUP BY 1").format(joined(cells), rows_sql)
    return names, model.query(grouped, list(tokens))


def source_rows(model: Deployed, column: TrainedColumn, tokens: Sequence[str]) -> Rows:
    rows_sql = model.rows_sql(column, None, only_listed=True)
    order = sql.SQL("array_position($1::text[], own.token)")
    return model.query(
        sql.SQL("SELECT source.* FROM {} ORDER BY {}").format(rows_sql, order), tokens
    )


def segment_traits(
    model: Deployed,
    column: TrainedColumn,
    condition: sql.Composable | None,
    members: tuple[list[str], list[int], list[int]],
) -> list[Trait]:
    """Return each column's most over-represented token in each segment, the strongest first.

    `members` holds the tokens, their segments, and of how many of their rows to read one.
    """
    cells = [
        sql.SQL("({}, {})").format(other.name, model.tokens_sql(other))
        for other in model.usable_columns
        if other != column and not other.kind.is_key and other.name in model.source_columns
    ]
    if not cells or not model.may_read(column):
        return []
    rows = model.rows_sql(column, condition, only_listed=len(members[0]) <= _FEW_TOKENS)
    query = _TRAITS.format(rows=rows, cells=joined(cells))
    return [Trait(*row) for row in model.query(query, *members)]


def explanation(
    model: Deployed, column: str, a: str, b: tuple[str, str] | None
) -> tuple[Rows, float]:
    """Return the rows of an explanation and its score. `b` is a value and its column."""
    score, arguments = ("commonality", "") if b is None else ("similarity", ", $4, $5")
    call = f"{score}($1::oid, $2, $3{arguments})"
    params = [model.relation.oid, column, a, *(b or ())]
    rows = model.query(f"SELECT * FROM sqldi.explain_{call}", *params)
    return rows, model.query(f"SELECT sqldi.{call}", *params)[0][0]


def may_explain(model: Deployed, column: TrainedColumn) -> bool:
    """A shared model is not enough, since an explanation reads the rows."""
    query = "SELECT FROM sqldi._column_parts($1::oid, $2, '{}', '{}')"
    try:
        with model.connection.transaction():
            model.query(query, model.relation.oid, column.name)
    except errors.InsufficientPrivilege:
        return False
    return True


def buckets(model: Deployed, column: TrainedColumn) -> Rows:
    return model.query(_BUCKETS, model.relation.oid, column.name)


def histogram(model: Deployed, column: TrainedColumn, cuts: Sequence[float]) -> list[int]:
    """Count the current rows below, between and above the cuts."""
    query = _HISTOGRAM.format(position=model.reading_sql(column), table=model.relation.identifier)
    counts = dict(model.query(query, list(cuts)))
    return [counts.get(place, 0) for place in range(len(cuts) + 1)]


def _cell(model: Deployed, name: str) -> sql.Composed:
    # mode() has to sort, and types such as json cannot be sorted, so their text is used.
    is_structured = model.source_columns[name].facts.family is Family.STRUCTURED
    return sql.SQL("{}::text" if is_structured else "{}").format(sql.Identifier("source", name))


def _typical(model: Deployed, name: str, *, is_shown: bool) -> sql.Composed:
    """Shown beside an entity, one of its many identifiers would read as a recommendation."""
    trained = next((column for column in model.usable_columns if column.name == name), None)
    is_quantity = trained is not None and trained.kind.has_buckets
    tests = ["2 * count({cell}) >= count(*)"]
    if is_shown and not is_quantity and _is_identifier(model, name, trained):
        tests.append("percentile_disc(0) {in_order} = percentile_disc(1) {in_order}")
    elif is_shown and not is_quantity and (trained is None or trained.tokens > _FEW_LABELS):
        tests.append("(count({cell}) = 1 OR count(DISTINCT {cell}) < count({cell}))")
    pick = "percentile_disc(0.5)" if is_quantity else "mode()"
    cell = _cell(model, name)
    return sql.SQL(f"CASE WHEN {' AND '.join(tests)} THEN {pick} {{in_order}} END").format(
        cell=cell, in_order=sql.SQL("WITHIN GROUP (ORDER BY {})").format(cell)
    )


def _is_identifier(model: Deployed, name: str, trained: TrainedColumn | None) -> bool:
    facts = model.source_columns[name].facts
    return (
        facts.is_foreign_key
        or facts.family is Family.UUID
        or is_named_as_identifier(name)
        or (trained is not None and (trained.kind.is_key or trained.tokens > _MANY_LABELS))
    )
