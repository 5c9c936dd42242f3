"""A database to load tables into, train and query."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
from psycopg.pq import TransactionStatus

from sqldi.api.target import resolve_target
from sqldi.errors import InputError
from sqldi.explore.display import Card, ShownAsCard, progress_bar, show
from sqldi.explore.frames import as_params, to_frame
from sqldi.explore.model import Model
from sqldi.explore.session import Session, keyword_hints
from sqldi.explore.summaries import Analysis, LoadedTable, Report
from sqldi.options import TrainOptions
from sqldi.perf.findings import read_report
from sqldi.pg.errors import own_errors
from sqldi.pg.relation import find_relation

_COLUMN_LISTS = ("categorical", "numeric", "text", "ignore")


def connect(dsn: str | None = None, *, quiet: bool = False) -> "Database":
    """Connect to `dsn`, else SQLDI_DSN, else by libpq's variables, else to the embedded server.

    The embedded server is created and started if need be. `quiet` hides progress and notices.
    """
    with own_errors():
        target = resolve_target(dsn, lambda step: show(Card(f"{step}..."), quiet=quiet))
    session = Session(target, quiet=quiet)
    session.dsn()
    show(Card(f"Connected to {target.description}"), quiet=quiet)
    return Database(session)


class Database(ShownAsCard):
    """Made by `sqldi.connect`. It connects again by itself after a server restart.

    Tables are named as in SQL, and columns as they are stored.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    def load(
        self,
        source: str | PathLike[str] | pd.DataFrame,
        table: str | None = None,
        *,
        replace: bool = False,
        **options: Any,
    ) -> LoadedTable:
        """Load CSV, TSV, Parquet, xlsx or a DataFrame into a table, all or nothing.

        `table` defaults to the file's name. `options` are those of `sqldi load`, such as
        `date_order="dmy"`, `sheet="2024"` or `types={"zip": "text"}`.
        """
        from sqldi.ingest.loading import LoadOptions, load

        known = [option.name for option in fields(LoadOptions)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f'There is no option "{unknown[0]}".', f"The options are {', '.join(known)}."
            )
        given = Path(source) if isinstance(source, PathLike) else source
        dsn, quiet = self._session.dsn(), self._session.quiet
        with keyword_hints(), progress_bar(quiet=quiet) as advance:
            chosen = LoadOptions(replace=replace, **options)
            result = load(dsn, given, table, chosen, partial(advance, "Loading"))
        for notice in result.notices:
            show(Card(notice), quiet=quiet)
        columns = pd.DataFrame(list(result.columns), columns=["header", "column", "type"])
        return LoadedTable(result.table, result.rows, columns, result.notices)

    def analyze(self, table: str, **options: Any) -> Analysis:
        """Describe each column, and estimate what `train` would take with the same options."""
        from sqldi.engines.analysis import analyze

        with keyword_hints():
            found = analyze(self._session.dsn(), self._full_name(table), _train_options(options))
        return Analysis._of(found)

    def train(self, table: str, **options: Any) -> Model:
        """Learn and deploy a new model of a table or view.

        Columns get their kinds automatically, except those named in `key`, `categorical`,
        `numeric`, `text` and `ignore`. The other options are `null_values`, `column_null_values`,
        `dimensions`, `epochs`, `seed`, `threads`, `memory`, `deploy`, `engine` and `master`.
        """
        from sqldi.explore.runs import run_and_show

        name = self._full_name(table)
        run_and_show(self._session, name, _train_options(options))
        return Model(self._session, name)

    def model(self, table: str) -> Model:
        """Return the model of a table or view that has been trained."""
        name = self._full_name(table)
        with self._session.deployed(name):
            return Model(self._session, name)

    def report(self) -> Report:
        """Return what needs attention, as `sqldi report` finds it. No command is run."""
        with self._session.connection() as connection:
            return Report._of(read_report(connection))

    def sql(
        self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Run and commit SQL, and return the last statement's rows.

        `params` are bound to `%s` or `%(name)s`. With them, write a percent sign as `%%`.
        """
        with self._session.connection() as connection, connection.cursor() as cursor:
            cursor.execute(query, as_params(params))
            if connection.info.transaction_status != TransactionStatus.IDLE:
                raise InputError(
                    "The SQL left a transaction open, so it has been rolled back.",
                    "Put BEGIN and COMMIT in one call.",
                )
            while cursor.nextset():
                pass
            if cursor.description is None:
                return pd.DataFrame()
            return to_frame([column.name for column in cursor.description], cursor.fetchall())

    def close(self) -> None:
        """Close the connection. A later call opens a new one; the server keeps running."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _full_name(self, table: str) -> str:
        """With its schema, since training has its own connections and so its own search path."""
        if not isinstance(table, str):
            raise InputError(
                f"A table's name is needed here, not a {type(table).__name__}.",
                'Load the data first, and pass the name: db.load(data, "orders").table',
            )
        with self._session.connection() as connection:
            return find_relation(connection, table).identifier.as_string(connection)

    def _card(self) -> Card:
        return Card(f"sqldi database: {self._session.target.description}")


def _train_options(options: Mapping[str, Any]) -> TrainOptions:
    single = {name: [options[name]] for name in _COLUMN_LISTS if isinstance(options.get(name), str)}
    return TrainOptions.from_mapping({**options, **single})
