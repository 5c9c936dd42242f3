"""A question as the SQL that a user would write for it, in the database's edition."""

from collections.abc import Sequence

from psycopg import sql

from sqldi.query import ranking
from sqldi.query.deployed import Deployed, TrainedColumn

# %1 is the ranked column's name, %2 the table, and %3 the column of the values that follow it.
_NATIVE = {
    "similar": "ai_similarity(%1$I, %4$L)",
    "similar across": "ai_similarity(%1$I, using_model_column(%4$L, %3$I))",
    "cluster": "ai_semantic_cluster(%1$I, {values})",
    "analogy": (
        "ai_analogy(using_model_column(%4$L, %3$I), %5$L, using_model_column(%6$L, %3$I), %1$I)"
    ),
    "outliers": "ai_commonality(%1$I)",
}
_PORTABLE = {
    "similar": "sqldi.similarity(%2$L, %3$L, %4$L, value, %1$L)",
    "cluster": "sqldi.semantic_cluster(%2$L, %1$L, value, {values})",
    "analogy": "sqldi.analogy(%2$L, %3$L, %1$L, %4$L, %5$L, %6$L, value)",
    "outliers": "sqldi.commonality(%2$L, %1$L, value)",
}


def formatted(model: Deployed, template: str, *arguments: str | None) -> str:
    """The server's format() quotes names only where that is needed."""
    return str(model.query("SELECT format($1, VARIADIC $2::text[])", template, [*arguments])[0][0])


def ranking_statement(
    model: Deployed,
    question: str,
    column: TrainedColumn,
    among: TrainedColumn,
    values: Sequence[str],
    condition: sql.Composable | None,
    k: int,
) -> str:
    """`values` are of `column`, but for an analogy's second, and the answers are of `among`."""
    order = "ASC" if question in ("dissimilar", "outliers") else "DESC"
    question = question.removeprefix("dis")
    places = [f"%{4 + place}$L" for place in range(len(values))]
    own = places if column == among else places[1:2]
    where = condition.as_string().replace("%", "%%") if condition else ""
    # The line break before the last parenthesis is needed only to end a comment.
    tests = [where if "--" in where else f"{where[:-2]})"] if where else []
    is_plain = ranking.is_plain(model, among)
    if is_plain and column.name in model.source_columns and ranking.native_schema(model, among):
        form = "similar across" if question == "similar" and column != among else question
        score, ranked, source = _NATIVE[form], "%1$I", "%2$s"
    elif among.kind.has_buckets or is_plain or (among.parts and model.may_read(among)):
        # Each number scores as its bucket does.
        names = ", ".join(formatted(model, "%I", name) for name in among.source_names)
        cell = (f"ROW({names})" if among.parts else names).replace("%", "%%")
        passing = "".join(f" WHERE {test}" for test in tests)
        source, tests = f"(SELECT DISTINCT {cell}::text AS value FROM %2$s{passing}) AS v", []
        score, ranked = _PORTABLE[question], "value"
    else:
        score, ranked, source = _PORTABLE[question], "value", "sqldi.embeddings(%2$L, %1$L)"
        tests = (
            [model.passing_sql(among, condition).as_string().replace("%", "%%")] if where else []
        )
    tests += [f"{ranked} NOT IN ({', '.join(own)})"] if own else []
    score = score.format(values=", ".join(places))
    lines = [
        f"SELECT {'DISTINCT ' * (ranked != 'value')}{ranked}, {score} AS score",
        f"FROM {source}",
        *([f"WHERE {' AND '.join(tests)}"] if tests else []),
        f"ORDER BY 2 {order} NULLS LAST LIMIT {k};",
    ]
    return formatted(model, "\n".join(lines), among.name, model.relation.name, column.name, *values)
