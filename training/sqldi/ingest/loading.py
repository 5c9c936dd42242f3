"""Loading a file or a DataFrame into a table, all or nothing."""

import re
import selectors
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from psycopg import errors, sql
from pyarrow import csv

from sqldi.errors import InputError, QueryError
from sqldi.ingest.design import read_design
from sqldi.ingest.destination import (
    Destination,
    advance_counters,
    find_destination,
    prepare,
    reserved_words,
    sql_name,
)
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.parquet import parquet_files
from sqldi.ingest.plan import LoadPlan, make_plan, open_source
from sqldi.ingest.refusals import ROW_ERRORS, TOO_WIDE, check_on_server, explained
from sqldi.names import plain_name
from sqldi.pg.errors import Hints
from sqldi.pg.session import NO_TIMEOUTS, Connection, fetch_row, session
from sqldi.spelling import option
from sqldi.threads import ahead

__all__ = ["LoadOptions", "LoadResult", "LoadedColumn", "load"]

_FIRST_PASS_SHARE = 0.4


class LoadedColumn(NamedTuple):
    header: str
    name: str
    sql_type: str


@dataclass(frozen=True)
class LoadResult:
    # The table's name, as it is written in SQL.
    table: str
    rows: int
    columns: tuple[LoadedColumn, ...]
    replaced: bool
    # What was assumed, left out or changed. Show these to the user.
    notices: tuple[str, ...]


def load(
    dsn: str,
    source: str | Path | Any,
    table: str | None = None,
    options: LoadOptions = LoadOptions(),  # noqa: B008 (it is frozen)
    progress: Callable[[float], None] | None = None,
) -> LoadResult:
    """Load CSV, TSV, Parquet, xlsx, a DataFrame of pandas or polars, or an Arrow table.

    `table` is written as in SQL, and defaults to the file's name. `progress` is called with the
    share that is done, from 0 to 1.
    """
    given = _readable_path(source) if isinstance(source, str | Path) else _frame(source)
    with _loading(dsn) as connection:
        return _load(connection, given, table, options, progress or (lambda _: None))


def load_as_named(
    dsn: str, data: pa.Table, table: str, options: LoadOptions, progress: Callable[[float], None]
) -> LoadResult:
    """Keep the columns' names, which SQL may then have to quote."""
    with _loading(dsn) as connection:
        return _load(connection, data, table, options, progress, keeps_headers=True)


@contextmanager
def _loading(dsn: str) -> Iterator[Connection]:
    try:
        with session(dsn, NO_TIMEOUTS, _hints()) as connection:
            yield connection
    except QueryError as error:
        error.message = f"Nothing was loaded: {error.message}"
        raise
    except OSError as error:
        raise InputError(f"The file cannot be read: {error}") from error


def _hints() -> Hints:
    table = option("table")
    return {
        errors.InsufficientPrivilege: f"Give {table} a schema where you may create tables, or a "
        "table that you own.",
        errors.InvalidSchemaName: f"Create the schema first, or choose another {table}.",
        errors.ProgramLimitExceeded: TOO_WIDE,
        errors.ReadOnlySqlTransaction: "Connect to a writable primary.",
    }


def _load(
    connection: Connection,
    given: Path | pa.Table,
    table: str | None,
    options: LoadOptions,
    progress: Callable[[float], None],
    *,
    keeps_headers: bool = False,
) -> LoadResult:
    reserved = reserved_words(connection)
    table = _default_table(given, reserved) if table is None else table
    destination = find_destination(connection, table, replace=options.replace)
    oid, stamp = destination.oid, _stamp(given)
    source = replace(open_source(given, options), keeps_headers=keeps_headers)
    design = None if oid is None or options.alter else read_design(connection, oid)
    plan = make_plan(
        source, options, reserved, design, lambda done: progress(done * _FIRST_PASS_SHARE)
    )
    check_on_server(connection, plan)
    _remark_on_zones(connection, plan)
    try:
        with connection.transaction():
            types = prepare(connection, destination, plan.columns, design, source.notices)
            _copy(connection, destination, plan, progress)
            if _stamp(given) != stamp:
                raise InputError(
                    "The file changed while it was read.", "Load it once it is complete."
                )
            if oid is not None:
                # A rollback would not move a sequence back, so every check comes first.
                connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
                advance_counters(connection, destination, list(types), source.notices)
            connection.execute(sql.SQL("ANALYZE {}").format(destination.identifier))
            name = sql_name(connection, destination)
    except ROW_ERRORS as error:
        if oid is None:
            raise
        raise explained(connection, error, oid, plan) from error
    progress(1.0)
    columns = tuple(LoadedColumn(c.header, c.name, types[c.name]) for c in plan.columns)
    return LoadResult(name, plan.rows, columns, oid is not None, tuple(source.notices))


def _remark_on_zones(connection: Connection, plan: LoadPlan) -> None:
    for column in plan.columns:
        is_local = column.conversion.sql_type != "timestamptz" and not column.is_empty
        if column.target and column.target.base.name == "timestamptz" and is_local:
            (zone,) = fetch_row(connection, "SHOW TimeZone")
            plan.source.notices.append(
                f"{column.name}: the values have no zone, and were read in the session's, {zone}. "
                "The variable PGTZ sets another."
            )


def _copy(
    connection: Connection,
    destination: Destination,
    plan: LoadPlan,
    progress: Callable[[float], None],
) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, HEADER, ENCODING 'UTF8')").format(
        destination.identifier, sql.SQL(", ").join(sql.Identifier(c.name) for c in plan.columns)
    )
    with connection.cursor().copy(statement) as copy:
        # An empty header shows COPY how lines end, which it must know to count them right.
        copy.write(b"\n")
        for text, fraction_read in ahead(_as_csv(plan)):
            copy.write(memoryview(text))
            _drain(connection)
            progress(_FIRST_PASS_SHARE + fraction_read * (1 - _FIRST_PASS_SHARE))


def _as_csv(plan: LoadPlan) -> Iterator[tuple[pa.Buffer, float]]:
    for batch, cells in plan.converted():
        text = pa.BufferOutputStream()
        csv.write_csv(cells, text, csv.WriteOptions(include_header=False))
        yield text.getvalue(), batch.fraction_read


def _drain(connection: Connection) -> None:
    """libpq would keep in memory whatever a slower server has not taken yet."""
    link = connection.pgconn
    with selectors.DefaultSelector() as waiting:
        waiting.register(link.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        while link.flush():
            waiting.select()
            link.consume_input()


def _frame(source: object) -> pa.Table:
    from sqldi.ingest.frames import as_arrow  # The Docker worker has no pandas.

    return as_arrow(source)


def _readable_path(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {path}.", "Check the path.")
    if not path.is_file() and not path.is_dir():
        raise InputError(
            f"{path} is not a regular file.", "Give one file. It is read twice, so not a pipe."
        )
    return path


def _stamp(given: Path | pa.Table) -> list[tuple[int, int]]:
    files = parquet_files(given) if isinstance(given, Path) else []
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _default_table(given: Path | pa.Table, reserved: set[str]) -> str:
    if not isinstance(given, Path):
        raise InputError("A DataFrame has no name for its table.", 'Give one: table="orders".')
    stem = Path(re.sub(r"(?i)\.gz$", "", given.name)).stem
    if name := plain_name(stem, reserved, "table"):
        return name
    raise InputError(
        f"{given.name!r} gives no name for a table.", f"Give one with {option('table')}."
    )
