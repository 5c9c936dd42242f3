"""Finding, loading, profiling and querying a user's tables."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psycopg import Cursor
from psycopg.pq import TransactionStatus

from sqldi.api.session import Session
from sqldi.api.values import Advance, Params, Table
from sqldi.errors import InputError
from sqldi.ingest.options import LoadOptions
from sqldi.options import TrainRequest
from sqldi.pg.relation import Relation, describe_columns, find_relation
from sqldi.pg.session import require_catalog

# The functions below import these modules themselves, because they are slow to load.
if TYPE_CHECKING:
    from pandas import DataFrame

    from sqldi.engines.analysis import TableProfile
    from sqldi.ingest.loading import LoadResult


def find_table(session: Session, table: str) -> Relation:
    """Find a table or view by the session's search path, in a database that has sqldi."""
    if not isinstance(table, str):
        raise InputError(
            f"A table's name is needed here, not a {type(table).__name__}.",
            "Load the data first, and give the name of the table that it went into.",
        )
    with session.connection() as connection:
        require_catalog(connection)
        return find_relation(connection, table)


def full_name(session: Session, table: str) -> str:
    """Add the schema, so that the name means the same on a connection with another search path."""
    return find_table(session, table).identifier.as_string()


def column_names(session: Session, table: str) -> list[str]:
    relation = find_table(session, table)
    with session.connection() as connection:
        return list(describe_columns(connection, relation))


def load(
    session: Session,
    source: "str | Path | DataFrame",
    table: str | None,
    options: LoadOptions,
    advance: Advance,
) -> "LoadResult":
    from sqldi.ingest import loading

    with session.address() as dsn:
        return loading.load(dsn, source, table, options, partial(advance, "Loading"))


def analyze(session: Session, table: str, request: TrainRequest) -> "TableProfile":
    from sqldi.engines import analysis, requests

    relation = find_table(session, table)
    with session.connection() as connection:
        options = requests.resolve(connection, relation, request).options
    with session.address() as dsn:
        return analysis.analyze(dsn, relation.identifier.as_string(), options)


def run_sql(session: Session, query: str, params: Params = None) -> Table:
    """Run and commit SQL, and return the last statement's rows."""
    # A plain cursor adds no transaction of its own, in which VACUUM could not run.
    with session.connection() as connection, Cursor(connection) as cursor:
        cursor.execute(query, params)
        if connection.info.transaction_status != TransactionStatus.IDLE:
            raise InputError(
                "The SQL left a transaction open, so it has been rolled back.",
                "Put BEGIN and COMMIT in one call.",
            )
        while cursor.nextset():
            pass
        if cursor.description is None:
            return Table((), ())
        return Table.of_rows([column.name for column in cursor.description], cursor.fetchall())
