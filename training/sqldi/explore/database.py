"""A database to load tables into, train and query."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from sqldi.api import jobs, models, tables
from sqldi.api.config import read_config
from sqldi.api.performance import diagnose
from sqldi.api.questions import summarize
from sqldi.api.values import Params, Table
from sqldi.engines.matching.request import MatchRequest
from sqldi.errors import InputError
from sqldi.explore.display import Card, ShownAsCard, progress_bar
from sqldi.explore.frames import as_params, records_frame, to_frame
from sqldi.explore.model import Model
from sqldi.explore.session import PythonSession, as_options
from sqldi.explore.summaries import Analysis, LoadedTable, Report
from sqldi.ingest.options import LoadOptions
from sqldi.options import TrainRequest
from sqldi.store.health import Health
from sqldi.store.versions import ModelVersion

_Path: TypeAlias = str | PathLike[str]

_COLUMN_LISTS = ("categorical", "numeric", "text", "ignore")


def connect(dsn: str | None = None, *, quiet: bool = False) -> "Database":
    """Connect to `dsn`, else SQLDI_DSN, else by libpq's variables, else to the embedded server.

    The embedded server is created and started if need be. `quiet` hides progress and notices.
    """
    session = PythonSession(dsn, quiet=quiet)
    session.show(Card(f"Connected to {session.target.description}"))
    return Database(session)


class Database(ShownAsCard):
    """Made by `sqldi.connect`. It connects again by itself after a server restart.

    Tables are named as in SQL. A column is found by its name in any letter case, or its header.

    Connecting again forgets any `SET` and temporary tables, and a statement is never retried.
    Loading, profiling, training, exporting and changes to a model or a job use connections of their
    own, as the role that connected, so a `SET ROLE` in `sql` does not apply to them.
    """

    def __init__(self, session: PythonSession) -> None:
        self._session = session

    def load(
        self,
        source: _Path | Any,
        table: str | None = None,
        *,
        replace: bool = False,
        **options: Any,
    ) -> LoadedTable:
        """Load CSV, TSV, Parquet, xlsx, or a frame of pandas, polars or Arrow, all or nothing.

        `table` defaults to the file's name. `replace` refills a table and keeps its design, unless
        `alter=True` lets its columns change. The other `options` are those of `sqldi load`, such as
        `date_order="dmy"`, `sheet="2024"` or `types={"zip": "text"}`.

        The result has the `table`, its `rows`, and its `columns` with their headers.
        """
        given = Path(source) if isinstance(source, PathLike) else source
        chosen = as_options(_load_options, {"replace": replace, **options})
        with progress_bar(quiet=self._session.quiet) as advance:
            result = tables.load(self._session, given, table, chosen, advance)
        for notice in result.notices:
            self._session.show(Card(notice))
        columns = to_frame(Table.of_rows(("header", "column", "type"), result.columns))
        return LoadedTable(result.table, result.rows, columns, result.notices)

    def analyze(self, table: str, **options: Any) -> Analysis:
        """Describe each column, and estimate what `train` would take with the same options."""
        chosen = as_options(train_request, options)
        return Analysis._of(tables.analyze(self._session, table, chosen))

    def train(self, table: str, **options: Any) -> Model:
        """Learn and deploy a new model of a table or view.

        Columns get their kinds automatically, except those named in `key`, `categorical`,
        `numeric`, `text`, `set` and `ignore`. The other options are `null_values`,
        `column_null_values`, `weights`, `buckets`, `predict`, `follow`, `follow_paths`,
        `dimensions`, `epochs`, `seed`, `threads`, `memory`, `deploy`, `engine` and `master`.
        `config` names a TOML file of them, which the keywords override.

        An option that is not given stays as the table's model has it, unless `reset_options=True`.
        With `if_needed=True`, a healthy model with these options is left as it is.
        """
        from sqldi.api.training import train  # This is slow to load.

        name = tables.full_name(self._session, table)
        run = partial(train, self._session, name, as_options(train_request, options))
        self._session.show_run(run, with_kinds=True)
        return Model(self._session, name)

    def erase(self, table: str) -> Model:
        """Train as before and drop all other versions, so that nothing deleted stays stored."""
        from sqldi.api.training import erase  # This is slow to load.

        name = tables.full_name(self._session, table)
        self._session.show_run(partial(erase, self._session, name), with_kinds=False)
        return Model(self._session, name)

    def model(self, table: str) -> Model:
        """Return the model of a table or view that has been trained."""
        name = tables.full_name(self._session, table)
        summarize(self._session, name)  # This raises if there is no model that the caller may use.
        return Model(self._session, name)

    def audit(self, table: str, k: int = 100, **options: Any) -> pd.DataFrame:
        """Like `Model.audit`, also for a table that has no model yet."""
        return Model(self._session, tables.full_name(self._session, table)).audit(k, **options)

    def match(
        self,
        table: str,
        other: str | None = None,
        *,
        into: str,
        column: str | None = None,
        columns: str | Sequence[str] | None = None,
        min_probability: float = MatchRequest.min_probability,
        one_to_one: bool = False,
    ) -> pd.DataFrame:
        """Find the rows that are the same thing, in one table or two, and write the table `into`.

        Return its lines that have a match, by cluster. With `column`, a line is one of that
        column's values. `columns` limits what is compared.
        """
        from sqldi.api import matching  # This is slow to load.

        named = [columns] if isinstance(columns, str) else columns
        request = MatchRequest(table, into, other, column, named, min_probability, one_to_one)
        with progress_bar(quiet=self._session.quiet) as advance:
            matched = matching.match(self._session, request, advance)
        self._session.show(Card(matched.headline, matched.notes))
        return to_frame(matching.matched_lines(self._session, into))

    def evaluate(self, table: str, version: int | None = None) -> pd.DataFrame:
        """Like `Model.evaluate`, also for a table that has no deployed version."""
        return Model(self._session, tables.full_name(self._session, table)).evaluate(version)

    def models(self, table: str | None = None) -> pd.DataFrame:
        """Return a row for each version of a table's model, or of all that you may use."""
        return records_frame(ModelVersion, models.list_models(self._session, table))

    def check(self, *tables: str, max_changed: float | None = None) -> pd.DataFrame:
        """Return each model's `status`, `problem` and `remedy`, for these tables or for all."""
        return records_frame(Health, models.check(self._session, tables, max_changed))

    def deploy(self, table: str, version: int) -> Model:
        """Serve another version of a table's model, newer or older."""
        models.deploy(self._session, table, version)
        return Model(self._session, tables.full_name(self._session, table))

    def drop_model(self, table: str, version: int | None = None) -> None:
        """Drop every version of a table's model, or one that is not deployed. The table stays."""
        models.drop(self._session, table, version)

    def export_model(self, table: str, path: _Path, version: int | None = None) -> int:
        """Write a version to a file, and return its number. The file holds the table's values.

        The default is the deployed version, or else the latest.
        """
        return models.export_model(self._session, table, _file(path), version)[1]

    def import_model(self, table: str, path: _Path, *, deploy: bool = True) -> int:
        """Store an exported model as a table's next version, and return its number."""
        return models.import_model(self._session, table, _file(path), deploy=deploy)[1]

    def share(self, table: str, role: str) -> None:
        """Let a role, or "public", use a table's model, and so see every trained value."""
        models.share(self._session, table, role)

    def unshare(self, table: str, role: str) -> None:
        """Undo `share`."""
        for warning in models.unshare(self._session, table, role):
            self._session.show(Card(f"Warning: {warning}"))

    def jobs(self, table: str | None = None) -> pd.DataFrame:
        """Return the jobs of a table, or of all that you own, oldest first.

        A job is a training, a refresh or a queued match. Each has its `job_id`, `state`, `phase`,
        `percent`, `error` and times.
        """
        return to_frame(jobs.list_jobs(self._session, table))

    def cancel_job(self, job_id: int) -> bool:
        """Stop a queued or running job. Return False if it had ended."""
        return jobs.cancel_job(self._session, job_id)

    def report(self, since: object = None, until: object = None) -> Report:
        """Return what needs attention, as `sqldi report` finds it. No command is run.

        The result has the DataFrames `findings` and `monitoring`.
        """
        times = (None if each is None else str(each) for each in (since, until))
        return Report._of(diagnose(self._session, *times))

    def sql(self, query: str, params: Params = None) -> pd.DataFrame:
        """Run and commit SQL, and return the last statement's rows.

        `params` are bound to `%s` or `%(name)s`. With them, write a percent sign as `%%`.
        """
        return to_frame(tables.run_sql(self._session, query, as_params(params)))

    def close(self) -> None:
        """Close the connection. A later call opens a new one; the server keeps running."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _card(self) -> Card:
        return Card(f"sqldi database: {self._session.target.description}")


def _load_options(options: Mapping[str, Any]) -> LoadOptions:
    known = [option.name for option in fields(LoadOptions)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f'There is no option "{unknown[0]}".', f"The options are {', '.join(known)}."
        )
    return LoadOptions(**options)


def train_request(options: Mapping[str, Any]) -> TrainRequest:
    single = {name: [options[name]] for name in _COLUMN_LISTS if isinstance(options.get(name), str)}
    given = {**options, **single}
    config = given.pop("config", None)
    return TrainRequest.from_mapping(given, {} if config is None else read_config(_file(config)))


def _file(path: _Path) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"A file's path is needed here, not {path!r}.")
    return Path(path).expanduser()
