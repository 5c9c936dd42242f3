"""The best values of a column, by the native functions or else by one pass of pgvector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from psycopg import DataError, sql

from sqldi.errors import InputError
from sqldi.model.arrays import Doubles
from sqldi.model.columns import Family
from sqldi.query.deployed import Deployed, TrainedColumn
from sqldi.spelling import command, option

_LOOK_UP = """
SELECT sqldi._tokens_in(model, value), (sqldi._vectors_of(model, value))[1]::real[]
FROM sqldi._resolve($1::oid, $2) AS model, unnest($3::text[]) WITH ORDINALITY AS v (value, place)
ORDER BY place
"""
_SPELLED_ALIKE = """
SELECT value FROM sqldi.embeddings($1::oid, $2) WHERE strpos(lower(value), lower(trim($3))) > 0
ORDER BY rows DESC, value LIMIT 3
"""
_NATIVE_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'sqldi'"

_OVER_ROWS = sql.SQL("""
SELECT {token}, best.score FROM (
    SELECT DISTINCT {column} AS value, {score} AS score FROM {table} WHERE {condition}
    ORDER BY 2 {order} NULLS LAST LIMIT {k}) AS best,
    LATERAL (SELECT best.value AS {column}) AS source
""")
_OVER_VECTORS = sql.SQL("""
SELECT value, {score} FROM sqldi.embeddings({oid}::oid, {column})
WHERE rows >= {min_rows} AND {passing}
ORDER BY 2 {order} NULLS LAST, value COLLATE "C" LIMIT {k}
""")


@dataclass(frozen=True)
class Known:
    """A value that the model can score, or a row, which has no text or tokens of its own."""

    column: TrainedColumn
    text: str | None
    tokens: list[str]
    vector: Doubles


@dataclass(frozen=True)
class Question:
    # The column whose values are ranked.
    column: TrainedColumn
    given: Sequence[Known]
    # The score is written twice. `native` is a call with {schema} and {column}, and `portable` is a
    # formula over `embedding`, whose parameters are the vectors in `probes`.
    native: str
    native_params: Sequence[object]
    portable: str
    probes: Sequence[Doubles]
    lowest_first: bool = False

    @property
    def direction(self) -> Doubles:
        """Where the best values lie. In an analogy that is target1 + source2 - source1."""
        first, *others = (probe / (np.linalg.norm(probe) or 1) for probe in self.probes)
        return np.asarray(np.sum(others, axis=0) - first if others else first)


class Ranked(NamedTuple):
    token: str
    score: float


def look_up(model: Deployed, column: TrainedColumn, texts: Sequence[str]) -> list[Known]:
    try:
        found = model.query(_LOOK_UP, model.relation.oid, column.name, list(texts))
    except DataError as error:
        raise InputError(
            f"That is no value for column {column.name}: {error.diag.message_primary or error}",
            f"For another column's value, name the column with {option('column')}. "
            f"The trained columns are {', '.join(model.columns)}.",
        ) from None
    for text, (_, vector) in zip(texts, found, strict=True):
        if vector is None:
            alike = model.query(_SPELLED_ALIKE, model.relation.oid, column.name, text)
            guesses = " or ".join(repr(value) for (value,) in alike)
            raise InputError(
                f"The model knows no {text!r} in column {column.name}.",
                (f"Did you mean {guesses}? " if guesses else "Case and blanks count. ")
                + "For another column's value, name the column; for a new one, run "
                + f"{command('refresh', model.relation.name)}.",
            )
    return [
        Known(column, text, tokens, np.array(vector))
        for text, (tokens, vector) in zip(texts, found, strict=True)
    ]


def similarity(value: Known, among: TrainedColumn) -> Question:
    call = "{schema}.ai_similarity({column}, {schema}.using_model_column($1::text, $2::text))"
    params = [value.text, _quoted(value.column)]
    return Question(among, [value], call, params, "sqldi._cosine(embedding, $1)", [value.vector])


def cluster(values: Sequence[Known]) -> Question:
    mean = np.mean([value.vector / (np.linalg.norm(value.vector) or 1) for value in values], axis=0)
    call = "{schema}.ai_semantic_cluster({column}, VARIADIC $1::text[])"
    params = [[value.text for value in values]]
    return Question(values[0].column, values, call, params, "sqldi._cosine(embedding, $1)", [mean])


def analogy(source1: Known, target1: Known, source2: Known) -> Question:
    return Question(
        target1.column,
        [source1, target1, source2],
        "{schema}.ai_analogy({schema}.using_model_column($1::text, $4::text), $2::text, "
        "{schema}.using_model_column($3::text, $4::text), {column})",
        [source1.text, target1.text, source2.text, _quoted(source1.column)],
        "(1 + sqldi._cosine(embedding, $2)) * (1 + sqldi._cosine(embedding, $3)) "
        "/ (2 * (1 + sqldi._cosine(embedding, $1)) + 0.004)",
        [source1.vector, target1.vector, source2.vector],
    )


def commonality(model: Deployed, column: TrainedColumn) -> Question:
    query = "SELECT coalesce(centroid, '{0}') FROM sqldi._resolve($1::oid, $2)"
    centroid = np.array(model.query(query, model.relation.oid, column.name)[0][0])
    call = "{schema}.ai_commonality({column})"
    return Question(column, [], call, [], "sqldi._cosine(embedding, $1)", [centroid], True)


def nearest(model: Deployed, value: Known, among: TrainedColumn, k: int) -> list[Ranked]:
    """This is fastest, but without an index it may name values whose rows are gone."""
    query = "SELECT neighbor, score FROM sqldi.most_similar($1::oid, $2, $3, $4::integer, $5)"
    rows = model.query(query, model.relation.oid, value.column.name, value.text, k, among.name)
    return [Ranked(*row) for row in rows if row[1] is not None]


def rank(
    model: Deployed, question: Question, k: int, condition: sql.Composable | None, min_rows: int = 1
) -> list[Ranked]:
    """Return the best k among the values with a row that passes, without the question's own."""
    column = question.column
    own = {token for value in question.given if value.column == column for token in value.tokens}
    shared = {"k": k + len(own), "order": sql.SQL("ASC" if question.lowest_first else "DESC")}
    has_row = any(value.text is None for value in question.given)
    if (
        is_plain(model, column)
        and not has_row
        and min_rows == 1
        and (schema := native_schema(model, column))
    ):
        name = sql.Identifier(column.name)
        query = _OVER_ROWS.format(
            token=model.reading_sql(column),
            column=name,
            score=sql.SQL(question.native).format(schema=schema, column=name),
            table=model.relation.identifier,
            condition=condition or sql.SQL("true"),
            **shared,
        )
        rows = model.query(query, *question.native_params)
    else:
        query = _OVER_VECTORS.format(
            score=sql.SQL(question.portable),
            oid=model.relation.oid,
            column=column.name,
            min_rows=min_rows,
            passing=model.passing_sql(column, condition),
            **shared,
        )
        rows = model.query(query, *(str(probe.tolist()) for probe in question.probes))
    found = [
        Ranked(token, score) for token, score in rows if score is not None and token not in own
    ]
    sign = 1 if question.lowest_first else -1
    return sorted(found, key=lambda each: (sign * each.score, each.token))[:k]


def is_plain(model: Deployed, column: TrainedColumn) -> bool:
    """Tell whether the column's values are its cells, and the caller may read them."""
    source = model.source_columns.get(column.name)
    return bool(column.kind.has_labels and source and source.facts.family is not Family.STRUCTURED)


def native_schema(model: Deployed, column: TrainedColumn) -> sql.SQL | None:
    if not (found := model.query(_NATIVE_SCHEMA)):
        return None
    # This call loads the library if it is not preloaded, since the next query needs its hooks.
    query = "SELECT FROM sqldi.most_similar($1::oid, $2, NULL, 0)"
    model.query(query, model.relation.oid, column.name)
    return sql.SQL(found[0][0])


def _quoted(column: TrainedColumn) -> str:
    return sql.Identifier(column.name).as_string()
