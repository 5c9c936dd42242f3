"""One query, in the forms that are compared: they differ only in how the score is written."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from psycopg import sql

from benchmarks.datasets import Dataset
from benchmarks.report import progress
from sqldi.pg.session import Connection, fetch_row

Answer: TypeAlias = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Score:
    """A score of the dataset's column, by the native function and by the one in udfs/."""

    dataset: Dataset
    native: sql.Composable
    portable: sql.Composable


@dataclass(frozen=True)
class Query:
    name: str
    # Has {score} for the call. The last output column is the score.
    template: str
    score: Score
    # The positions in the answer at which a LIMIT cuts. Any row that ties with these is as right.
    cut_rows: tuple[int, ...] = (-1,)

    @property
    def native(self) -> str:
        return self._with(self.score.native)

    @property
    def portable(self) -> str:
        return self._with(self.score.portable)

    @property
    def hashed(self) -> str:
        """The query with a hash in place of the score: the least that any function could cost."""
        return self._with(sql.SQL("hashtext({})").format(sql.Identifier(self.score.dataset.column)))

    def reference_answer(self, connection: Connection) -> Answer:
        """The udfs/ answer, from one call per distinct value instead of one or more per row."""
        look_up = sql.SQL("(SELECT known.score FROM {} AS known WHERE known.value = {})").format(
            _ensure_portable_scores(connection, self.score),
            sql.Identifier(self.score.dataset.column),
        )
        return connection.execute(self._with(look_up)).fetchall()

    def _with(self, score: sql.Composable) -> str:
        return sql.SQL(self.template).format(score=score).as_string()


def runner(connection: Connection, statement: str) -> Callable[[], Answer]:
    return lambda: connection.execute(statement).fetchall()


def explained(connection: Connection, statement: str) -> dict[str, object]:
    plan = [line for (line,) in connection.execute(f"EXPLAIN {statement}")]
    return {"sql": statement, "plan": plan}


def _ensure_portable_scores(connection: Connection, score: Score) -> sql.Identifier:
    call = score.portable.as_string()
    name = f"portable_scores_{hashlib.sha256(call.encode()).hexdigest()[:12]}"
    table = sql.Identifier(name)
    if fetch_row(connection, "SELECT to_regclass(%s) IS NULL", [name])[0]:
        progress(f"Computing {call} for each value")
        create = sql.SQL("""
            CREATE TABLE {table} AS
            SELECT {column} AS value, {call} AS score
            FROM (SELECT DISTINCT {column} FROM {source}) AS distinct_values;
            ALTER TABLE {table} ADD PRIMARY KEY (value);
            ANALYZE {table}""")
        connection.execute(
            create.format(
                table=table,
                call=score.portable,
                column=sql.Identifier(score.dataset.column),
                source=sql.Identifier(score.dataset.table),
            )
        )
    return table
