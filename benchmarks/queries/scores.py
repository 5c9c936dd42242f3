"""The scores that the queries ask for, about values that are picked from the data by a rule."""

from dataclasses import dataclass

from psycopg import sql

from benchmarks.datasets import LOANS, PAYMENTS, Dataset
from benchmarks.queries.bench import Bench
from benchmarks.queries.query import Score

# For each dataset, a second column: for scores across columns, and for the source pair of
# analogies.
_CONTEXT_COLUMNS = {PAYMENTS: "agency", LOANS: "state"}


@dataclass(frozen=True)
class Scores:
    dataset: Dataset
    # The three commonest values within `context`, so that they have something in common.
    examples: list[str]
    # The two commonest values of the context column.
    context: str
    other_context: str

    @classmethod
    def of(cls, bench: Bench, dataset: Dataset) -> "Scores":
        bench.trained(dataset)
        commonest = sql.SQL(
            "SELECT {0} FROM {1} WHERE {2} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3"
        )
        table, column = sql.Identifier(dataset.table), sql.Identifier(dataset.column)
        context_column = sql.Identifier(_CONTEXT_COLUMNS[dataset])
        with bench.database.connect() as connection:
            contexts = connection.execute(commonest.format(context_column, table, True)).fetchall()
            within = sql.SQL("{} = %s").format(context_column)
            examples = connection.execute(commonest.format(column, table, within), contexts[0])
            return cls(dataset, [value for (value,) in examples], contexts[0][0], contexts[1][0])

    def similarity(self) -> Score:
        return self._score(
            "ai_similarity({column}, {example})",
            "sqldi.similarity({table}, {column_name}, {column}, {example})",
        )

    def similarity_across_columns(self) -> Score:
        return self._score(
            "ai_similarity({column}, using_model_column({context}, {context_name}))",
            "sqldi.similarity({table}, {column_name}, {column}, {context}, {context_name})",
        )

    def cluster(self, size: int) -> Score:
        return self._score(
            "ai_semantic_cluster({column}, {members})",
            "sqldi.semantic_cluster({table}, {column_name}, {column}, {members})",
            members=sql.SQL(", ").join(map(sql.Literal, self.examples[:size])),
        )

    def analogy(self) -> Score:
        return self._score(
            "ai_analogy(using_model_column({context}, {context_name}), {example}, "
            "{other_context}, {column})",
            "sqldi.analogy({table}, {context_name}, {column_name}, {context}, {example}, "
            "{other_context}, {column})",
        )

    def _score(self, native: str, portable: str, **more: sql.Composable) -> Score:
        parts = {
            "table": self.dataset.table,
            "column": sql.Identifier(self.dataset.column),
            "column_name": self.dataset.column,
            "example": self.examples[0],
            "context_name": _CONTEXT_COLUMNS[self.dataset],
            "context": self.context,
            "other_context": self.other_context,
            **more,
        }
        return Score(
            self.dataset, sql.SQL(native).format(**parts), sql.SQL(portable).format(**parts)
        )
