"""The generated tables in a database: loaded, indexed, vacuumed and trained on first use."""

import inspect
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from psycopg import sql
from pyarrow import csv

from benchmarks import generators
from benchmarks.report import progress
from benchmarks.server import Database
from sqldi.engines.run import train
from sqldi.options import TrainOptions
from sqldi.pg.session import Connection, fetch_row

_SQL_TYPES = {
    pa.string(): "text",
    pa.int64(): "integer",
    pa.date32(): "date",
    pa.decimal128(14, 2): "numeric(14, 2)",
}


@dataclass(frozen=True)
class Dataset:
    table: str
    # The column whose values the benchmarks score.
    column: str
    column_is_key: bool
    generate: Callable[[np.random.Generator, float], dict[str, pa.Table]]
    after_loading: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()
    # Whether its trained vectors are replaced by noise, in which no bound rules much out.
    is_random: bool = False

    @property
    def index(self) -> sql.Identifier:
        return sql.Identifier(f"{self.table}_{self.column}_idx")


PAYMENTS = Dataset(
    "payments",
    "vendor",
    column_is_key=False,
    generate=generators.payments,
    after_loading=("ALTER TABLE agencies ADD PRIMARY KEY (agency)",),
)
LOANS = Dataset(
    "loans",
    "loan_id",
    column_is_key=True,
    generate=generators.loans,
    after_loading=("CREATE VIEW performing_loans AS SELECT * FROM loans WHERE months_late < 3",),
)
ITEMS = Dataset("items", "item_id", column_is_key=True, generate=generators.items)
NOISE = Dataset("noise", "noise_id", True, generators.noise, is_random=True)
RECEIPTS = Dataset("receipts", "receipt_id", column_is_key=True, generate=generators.receipts)
SALES = Dataset("sales", "sale_id", True, generators.sales, predicted=("method",))
CLAIMS = Dataset("claims", "claim_id", True, generators.claims, predicted=("vendor", "amount"))


@dataclass(frozen=True)
class TrainedColumn:
    """Where a dataset's scored column is stored."""

    vector_table: sql.Identifier
    column_id: int
    tokens: int
    dimensions: int
    source_rows: int


def recipe() -> str:
    """Return the source code that makes the tables, by which a stale database is recognised."""
    return inspect.getsource(generators) + Path(__file__).read_text()


def ensure_trained(database: Database, dataset: Dataset, scale: float, seed: int) -> TrainedColumn:
    with database.connect() as connection:
        if fetch_row(connection, "SELECT to_regclass(%s) IS NULL", [dataset.table])[0]:
            progress(f"Generating {dataset.table}")
            _load(connection, dataset, dataset.generate(np.random.default_rng(seed), scale))
        trained = _find_trained(connection, dataset)
        if trained is None:
            progress(f"Training {dataset.table}")
            key = dataset.column if dataset.column_is_key else None
            # Skip-gram changes which values are close, but not what it costs to score them.
            options = TrainOptions(
                key=key, predict=dataset.predicted, epochs=0, seed=seed, threads=1
            )
            train(database.dsn, dataset.table, options)
            trained = _find_trained(connection, dataset)
            if trained and dataset.is_random:
                _randomize(connection, trained)
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")
    assert trained is not None
    return trained


def ensure_table(database: Database, name: str, generate: Callable[[], pa.Table]) -> None:
    with database.connect() as connection:
        if fetch_row(connection, "SELECT to_regclass(%s) IS NULL", [name])[0]:
            progress(f"Generating {name}")
            with connection.transaction():
                _create_table(connection, sql.Identifier(name), generate())
            connection.execute(sql.SQL("VACUUM ANALYZE {}").format(sql.Identifier(name)))


def _find_trained(connection: Connection, dataset: Dataset) -> TrainedColumn | None:
    query = """
        SELECT parse_ident(m.vector_table::text), c.column_id, c.tokens, m.dimensions, m.source_rows
        FROM sqldi.models m JOIN sqldi.columns c USING (object, version)
        WHERE object = %s::regclass AND m.deployed AND c.column_name = %s"""
    found = connection.execute(query, [dataset.table, dataset.column]).fetchone()
    return TrainedColumn(sql.Identifier(*found[0]), *found[1:]) if found else None


def _randomize(connection: Connection, trained: TrainedColumn) -> None:
    # Naming the token makes the sub-select run for each row.
    update = """SELECT setseed(0);
                UPDATE {0} SET embedding = ARRAY(
                    SELECT random_normal() FROM generate_series(1, {1}) WHERE token IS NOT NULL)"""
    connection.execute(sql.SQL(update).format(trained.vector_table, trained.dimensions))
    connection.execute(sql.SQL("VACUUM FULL {}").format(trained.vector_table))


def _load(connection: Connection, dataset: Dataset, tables: dict[str, pa.Table]) -> None:
    with connection.transaction():
        for name, rows in tables.items():
            _create_table(connection, sql.Identifier(name), rows)
        connection.execute(
            sql.SQL("CREATE INDEX {} ON {} ({})").format(
                dataset.index, sql.Identifier(dataset.table), sql.Identifier(dataset.column)
            )
        )
        for statement in dataset.after_loading:
            connection.execute(statement)


def _create_table(connection: Connection, table: sql.Identifier, rows: pa.Table) -> None:
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(field.name), sql.SQL(_SQL_TYPES[field.type]))
        for field in rows.schema
    )
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, columns))
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN (FORMAT csv)").format(table)) as copy:
        for batch in rows.to_batches(max_chunksize=50_000):
            text = io.BytesIO()
            csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
            copy.write(text.getvalue())
