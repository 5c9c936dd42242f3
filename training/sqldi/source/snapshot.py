"""Reading a table or view, all from one snapshot."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow

from sqldi.errors import InputError
from sqldi.model.arrays import Batch, Tokens, as_tokens
from sqldi.model.budget import Budget
from sqldi.model.evidence import SAMPLED_CHARACTERS
from sqldi.model.kinds import Column
from sqldi.pg.reading import reading
from sqldi.pg.relation import Relation, composite_column, describe_columns, find_relation
from sqldi.pg.session import Connection, fetch_row, training_session
from sqldi.source.copy_out import stream_columns
from sqldi.source.expressions import cell_expressions, null_cells, other_spellings
from sqldi.source.related import Related
from sqldi.source.rows import RowReader
from sqldi.source.spellings import Spellings

# The types that hold more digits than a double.
_PRECISE_TYPES = ("int8", "numeric")
_DOUBLE_INTEGERS = 2**53
# A column may need an origin if its range is this many times smaller than its values.
_TINY_RANGE = 10**9
_GLANCE_ROWS = 1000
_JUDGED_ROWS = 50_000
# So few rows may all differ by chance.
_FEW_ROWS = 20

# In a SQL_ASCII database, left() counts bytes. This drops a character that it may have split.
_WHOLE_CHARACTERS = sql.SQL(r"""
CASE WHEN octet_length({0}::text) <= {1} THEN {0}::text
     ELSE regexp_replace(left({0}::text, {1}) COLLATE "C", '[\xC0-\xFF][\x80-\xBF]*$', '') END
""")

_EXTREMES = """
(SELECT ARRAY[min(x), max(x), max(min_scale(x))]
 FROM (SELECT {column}::numeric FROM {relation} LIMIT {limit}) AS source (x)
 WHERE abs(x) < 'Infinity')
"""


class SourceState(NamedTuple):
    """What a version keeps of its source as of the read, to tell later what has changed."""

    activity: dict[str, object] | None
    sources: object


class Source:
    def __init__(self, connection: Connection, relation: Relation) -> None:
        self.connection = connection
        self.relation = relation
        self.columns = describe_columns(connection, relation)
        self._spellings = Spellings(connection, relation)
        query = "SELECT sqldi._activity(%(oid)s::oid), sqldi._describe_sources(%(oid)s::oid)"
        self.state = SourceState(*fetch_row(connection, query, {"oid": relation.oid}))
        self.related: Related | None = None

    @cached_property
    def expected_rows(self) -> int:
        """The number of rows; for a view, which may be costly to run, the planner's guess."""
        if self.relation.is_stored:
            return int(self._fetch("SELECT count(*) FROM {relation}")[0])
        (plan,) = self._fetch("EXPLAIN (FORMAT json) SELECT FROM {relation}")
        return int(plan[0]["Plan"]["Plan Rows"])

    def add_key(self, parts: Sequence[str]) -> None:
        """Let a composite key be read like a column."""
        key = composite_column([self.columns[name] for name in parts])
        if self.columns.setdefault(key.facts.name, key) != key:
            raise InputError(
                f'The key of {self.relation.name} has the name of its column "{key.facts.name}".',
                "Rename that column.",
            )

    def follow(self, related: Related) -> None:
        """Let these columns be read too, and note how their tables are at this moment."""
        self.related = related
        if self.state.activity is not None:
            others = (
                Source(self.connection, find_relation(self.connection, str(oid)))
                for oid in related.tables[1:]
            )
            self.state.activity["related"] = [None] + [
                (other.state.activity or {}) | {"source_rows": other.expected_rows}
                for other in others
            ]

    def distinct_shares(self, names: Sequence[str]) -> dict[str, float]:
        """Return how many different values each column has for each value, in a sample."""
        samples = self.sample_text(names, _JUDGED_ROWS, SAMPLED_CHARACTERS)
        return {
            name: pc.count_distinct(values).as_py() / max(pc.count(values).as_py(), _FEW_ROWS)
            for name, values in samples.items()
        }

    def has_rows(self) -> bool:
        return bool(self._fetch("SELECT EXISTS (SELECT FROM {relation})")[0])

    def has_values(self, columns: Sequence[Column]) -> bool:
        """Tell whether any row has a token or a position in one of these columns."""
        tests = [sql.SQL("({}) IS NOT NULL").format(value) for value in self._expressions(columns)]
        query = "SELECT EXISTS (SELECT FROM {relation} WHERE {condition})"
        return bool(self._fetch(query, condition=sql.SQL(" OR ").join(tests))[0])

    def sample_text(self, names: Sequence[str], rows: int, characters: int) -> dict[str, Tokens]:
        """Return the text of some columns in about `rows` rows: random ones, or a view's first."""
        sampling: sql.Composable = sql.SQL("LIMIT {}").format(rows)
        if self.relation.is_stored and self.expected_rows > rows:
            sampling = self._sampling(rows / self.expected_rows)
        return self._texts(names, characters, sampling)

    def texts(self, names: Sequence[str], characters: int, share: float) -> dict[str, Tokens]:
        """Return their text in a random share of the rows. A view is run in full for this."""
        return self._texts(names, characters, self._sampling(share))

    def text_sql(self, name: str, characters: int) -> sql.Composed:
        """Write the start of a column's text."""
        counts_bytes = self.connection.info.parameter_status("server_encoding") == "SQL_ASCII"
        start = _WHOLE_CHARACTERS if counts_bytes else sql.SQL("left({0}::text, {1})")
        return start.format(self.columns[name].cell, characters)

    def _sampling(self, share: float) -> sql.Composable:
        if share >= 1:
            return sql.SQL("")
        if self.relation.is_stored:
            return sql.SQL("TABLESAMPLE BERNOULLI ({}) REPEATABLE (0)").format(100 * share)
        return sql.SQL("WHERE pg_catalog.random() < {}").format(share)

    def _texts(
        self, names: Sequence[str], characters: int, sampling: sql.Composable
    ) -> dict[str, Tokens]:
        if not names:
            return {}
        texts = [self.text_sql(name, characters) for name in names]
        query = sql.SQL("{} {}").format(self._select(texts), sampling)
        batches = list(stream_columns(self.connection, query, [pa.large_string()] * len(names)))
        return {
            name: pa.chunked_array([b[index] for b in batches], pa.large_string()).combine_chunks()
            for index, name in enumerate(names)
        }

    def respelled(self, column: Column, texts: Tokens) -> Tokens:
        """Give one spelling to those of a column's texts that it holds equal."""
        usual = other_spellings(column, self.columns[column.name], self._spellings)
        places = pc.index_in(texts, as_tokens(list(usual)))
        return pc.coalesce(as_tokens(list(usual.values())).take(places), texts)

    def find_origin(self, name: str) -> Decimal | None:
        """Return the least value of a column whose values only differ beyond a double's digits."""
        if self.columns[name].base_type not in _PRECISE_TYPES:
            return None
        # A glance shows that most columns have a wide range, and saves them the full scan.
        for limit in (_GLANCE_ROWS, None):
            ((low, high, decimals),) = self._fetch(
                "SELECT" + _EXTREMES, column=sql.Identifier(name), limit=sql.Literal(limit)
            )
            if low is None:
                continue
            spread, magnitude = Fraction(high) - Fraction(low), abs(Fraction(low))
            if spread * _TINY_RANGE > magnitude:
                return None
        if low is None or not spread:
            return None
        too_precise = (magnitude + spread) * 10 ** int(decimals) > _DOUBLE_INTEGERS
        return Decimal(low) if too_precise else None

    def value_near(self, name: str, origin: Decimal) -> Decimal | None:
        """Return the column's least value from `origin` on, or else its greatest."""
        query = """SELECT coalesce(min(x) FILTER (WHERE x >= {origin}), max(x))
                   FROM (SELECT {column}::numeric FROM {relation}) AS source (x)
                   WHERE abs(x) < 'Infinity'"""
        (value,) = self._fetch(query, column=sql.Identifier(name), origin=sql.Literal(origin))
        return None if value is None else Decimal(value)

    def with_null_values(
        self, column: Column, general: Sequence[str], own: Sequence[str]
    ) -> Column:
        return null_cells(self.connection, column, self.columns[column.name], general, own)

    def read(
        self, columns: Sequence[Column], budget: Budget, share: float = 1
    ) -> Generator[Batch, None, None]:
        """Yield the tokens and positions of every row, or of a random share of them."""
        return self.reader(columns).batches(self.connection, budget, self._sampling(share))

    def reader(self, columns: Sequence[Column]) -> RowReader:
        followed = [column for column in columns if column.is_related]
        own = self._expressions(columns[: len(columns) - len(followed)])
        if self.related is None or not followed:
            return RowReader(self.relation.identifier, columns, own)
        if followed[0].has_labels:
            # One label in each row, and so a row for each of the children.
            joins, cell = self.related.values(*followed)
            return RowReader(self.relation.identifier, columns, [*own, cell], joins)
        joins, cells = self.related.cells(followed)
        return RowReader(self.relation.identifier, columns, [*own, *cells], joins)

    def _expressions(self, columns: Sequence[Column]) -> list[sql.Composable]:
        return cell_expressions(self.connection, columns, self.columns, self._spellings)

    def _select(self, expressions: Sequence[sql.Composable]) -> sql.Composed:
        return sql.SQL("SELECT {} FROM {}").format(
            sql.SQL(", ").join(expressions), self.relation.identifier
        )

    def _fetch(self, template: str, **parts: sql.Composable) -> TupleRow:
        query = sql.SQL(template).format(relation=self.relation.identifier, **parts)
        return fetch_row(self.connection, query)


@contextmanager
def open_source(dsn: str, relation: Relation, *related: Relation) -> Iterator[Source]:
    """Hold a snapshot on a connection of its own, which ends with the block."""
    with (
        training_session(dsn) as connection,
        reading(connection, relation, *related),
        closed_if_busy(connection),
    ):
        yield Source(connection, relation)


@contextmanager
def closed_if_busy(connection: Connection) -> Iterator[None]:
    """A connection that was left in the middle of a COPY cannot roll back."""
    try:
        yield
    finally:
        if connection.info.transaction_status == TransactionStatus.ACTIVE:
            connection.close()
