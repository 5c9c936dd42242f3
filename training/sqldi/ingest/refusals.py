"""Finding the line, the column and the value that the server would change, or has refused."""

import re
from collections.abc import Sequence

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors, sql

from sqldi.errors import QueryError
from sqldi.ingest.plan import LoadPlan, PlannedColumn
from sqldi.ingest.source import CellBatch, shown
from sqldi.pg.errors import query_error
from sqldi.pg.session import Connection, fetch_row
from sqldi.printable import printable
from sqldi.spelling import option

# How the server refuses a row. Some types, such as tsvector, call a bad value a syntax error.
ROW_ERRORS = (
    errors.DataError,
    errors.IntegrityError,
    errors.RaiseException,
    errors.SyntaxError,
    errors.ProgramLimitExceeded,
)
TOO_WIDE = (
    "A row holds 8 kB of numbers, which is about 1,000 columns of double precision. Load the "
    "columns that you need, split them over several tables, or save them as 4-byte floats."
)
# A unique index need not be a constraint.
_CONSTRAINED = """
SELECT attname FROM pg_attribute, LATERAL (SELECT coalesce(
    (SELECT conkey FROM pg_constraint WHERE conrelid = attrelid AND conname = %(name)s),
    (SELECT indkey::int2[] FROM pg_index JOIN pg_class i ON i.oid = indexrelid
     WHERE indrelid = attrelid AND relname = %(name)s)) AS numbers) AS key
WHERE attrelid = %(table)s::oid AND attnum = ANY (numbers) ORDER BY array_position(numbers, attnum)
"""
_CHANGED = """
SELECT min(place) - 1 FROM unnest({values}::text[]) WITH ORDINALITY AS given (value, place)
WHERE CASE WHEN pg_input_is_valid(value, {type_name})
           THEN value::{type}::{judged_as} <> value::{judged_as} END
"""


def check_on_server(connection: Connection, plan: LoadPlan) -> None:
    """Refuse changed values of the few types that have no rule. It takes one more pass."""
    judged = [(c, c.target) for c in plan.columns if c.target and c.target.base.judged_as]
    for batch, cells in plan.converted() if judged else ():
        for column, target in judged:
            query = sql.SQL(_CHANGED).format(
                values=sql.Literal(cells[column.name].to_pylist()),
                type_name=sql.Literal(target.sql_type),
                type=sql.SQL(target.sql_type),
                judged_as=sql.SQL(target.base.judged_as or ""),
            )
            if (index := fetch_row(connection, query)[0]) is not None:
                raise target.misfit(plan.sighting(batch, index, column))


def explained(connection: Connection, error: psycopg.Error, oid: int, plan: LoadPlan) -> QueryError:
    """Say where in the source the row is that COPY refused, as far as the error tells."""
    copy_line, remark = _position(connection, error, oid)
    names = _columns_at_fault(connection, error, oid, plan, remark)
    columns = [column for name in names for column in plan.columns if column.name == name]
    if copy_line:
        found = _row_at(plan, copy_line)
    else:  # Foreign keys and deferred constraints are checked after the last line.
        found = _row_with_key(plan, columns, error.diag.message_detail or "")
    failure = query_error(error)
    if found:
        batch, index = found
        values = " and ".join(
            f"{shown(batch.columns[c.position][index].as_py())} in column {c.name}" for c in columns
        )
        place = f"{plan.source.unit} {batch.line_of(index)}"
        fault = f"has {values}" if values else "was refused"
        failure.message = f"{place} {printable(fault)}: {failure.message}"
    if isinstance(error, errors.NotNullViolation):
        failure.hint = f"Give it a value. {option('null_values')} sets the words that mean NULL."
    elif isinstance(error, errors.ProgramLimitExceeded) and not error.diag.constraint_name:
        failure.hint = TOO_WIDE
    elif isinstance(error, errors.IntegrityError):
        failure.hint = "Mend the row, or change the constraint. No option of a load does that."
    elif isinstance(error, errors.DataError | errors.SyntaxError) and any(
        column.target for column in columns
    ):
        failure.hint = (
            f"Mend the value, or give {option('alter', True)} to let the data choose the table's "
            "types."
        )
    failure.args = (failure.message, failure.hint)
    return failure


def _position(connection: Connection, error: psycopg.Error, oid: int) -> tuple[int, str]:
    """Return the number and the rest of `COPY orders, line 3, column id: "x"`, in any language."""
    (table,) = fetch_row(connection, "SELECT relname FROM pg_class WHERE oid = %s::oid", [oid])
    for line in (error.diag.context or "").split("\n"):
        found = re.match(rf"(?=.*COPY)(?:COPY )?\W?{re.escape(table)}\D+(\d+)(.*)", line)
        if found:
            return int(found[1]), found[2]
    return 0, ""


def _columns_at_fault(
    connection: Connection, error: psycopg.Error, oid: int, plan: LoadPlan, remark: str
) -> list[str]:
    for column in plan.columns:
        if re.match(rf"[^\w:]+\w+ {re.escape(column.name)} ?:", remark):
            return [column.name]
    if error.diag.column_name:
        return [error.diag.column_name]
    key = {"table": oid, "name": error.diag.constraint_name}
    return [name for (name,) in connection.execute(_CONSTRAINED, key)]


def _row_at(plan: LoadPlan, copy_line: int) -> tuple[CellBatch, int] | None:
    """COPY counts its header, and the line breaks inside values."""
    passed = 1
    for batch, cells in plan.converted():
        breaks = (pc.count_substring(c, "\n").fill_null(0).to_numpy() for c in cells.columns)
        ends = passed + np.cumsum(1 + sum(breaks))
        if len(ends) and ends[-1] >= copy_line:
            return batch, int(ends.searchsorted(copy_line))
        passed = ends[-1] if len(ends) else passed
    return None


def _row_with_key(
    plan: LoadPlan, columns: Sequence[PlannedColumn], detail: str
) -> tuple[CellBatch, int] | None:
    key = re.search(r"(?s)\)=\((.*)\)", detail)
    if not key or not columns:
        return None
    for batch, cells in plan.converted():
        keys = pc.binary_join_element_wise(*(cells[column.name] for column in columns), ", ")
        for spelled in (keys, pc.utf8_lower(keys)):  # PostgreSQL shows a uuid in lower case.
            if (index := pc.index(spelled, pa.scalar(key[1])).as_py()) >= 0:
                return batch, index
    return None
