"""Putting a DataFrame into a table of its own, under its own column names, to be trained."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from psycopg import sql

from sqldi.api import models
from sqldi.api.session import Session
from sqldi.api.tables import find_table
from sqldi.api.values import Advance
from sqldi.engines.plan import choose
from sqldi.ingest import frames, loading
from sqldi.ingest.columns import Conversion
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.text_columns import conversion_of, converted
from sqldi.model.kinds.key import KeyColumn
from sqldi.names import kept_names
from sqldi.options import TrainOptions, TrainRequest
from sqldi.source.snapshot import open_source

# The added column, which numbers the rows from 0.
POSITION = "row_position"


@dataclass(frozen=True)
class Prepared:
    """A frame's columns as they will be stored, the last being the position."""

    data: pa.Table
    # The columns that hold numbers or dates as text.
    conversions: Mapping[str, Conversion]
    notices: list[str]

    @property
    def readers(self) -> dict[str, Callable[[list[Any]], list[Any]]]:
        """For each converted column, a function that reads the cells of new rows likewise."""
        return {name: partial(_read_cells, each) for name, each in self.conversions.items()}

    @property
    def coded(self) -> list[str]:
        """The columns that the frame marks as categories, though they hold no text."""
        kinds = {
            f.name: f.type.value_type for f in self.data.schema if pa.types.is_dictionary(f.type)
        }
        return [name for name, kind in kinds.items() if pa.types.is_primitive(kind)]


def as_arrow(frame: Any) -> pa.Table:
    """Return a frame's columns and its index's named levels, under names that a table can have."""
    data = frames.as_arrow(frame)
    names = kept_names([*data.column_names, POSITION])
    schema = pa.schema(
        field.with_name(name) for field, name in zip(data.schema, names, strict=False)
    )
    data = pa.table(data.columns, schema=schema)
    return data.append_column(names[-1], pa.array(np.arange(len(data))))


def prepare(data: pa.Table, options: TrainOptions) -> Prepared:
    """pandas leaves a column as text for one blank cell, and it would then be trained as labels."""
    kinds, notices, conversions = options.given_kinds(), list[str](), {}
    for place, name in enumerate(data.column_names):
        kind = kinds.get(name, "key" if name in options.key_parts else None)
        if kind in (None, "numeric") and (
            found := conversion_of(name, data[name], notices, is_wanted=kind is not None)
        ):
            conversions[name] = found
            data = data.set_column(place, name, converted(data[name], found))
    return Prepared(data, conversions, notices)


def _read_cells(conversion: Conversion, cells: list[Any]) -> list[Any]:
    texts = pa.array([cell if isinstance(cell, str) else None for cell in cells], pa.string())
    read = converted(texts, conversion).to_pylist()
    return [new if isinstance(old, str) else old for old, new in zip(cells, read, strict=True)]


def store(session: Session, frame: Prepared, table: str, advance: Advance, *, replace: bool) -> str:
    """Return the table's name, with its schema."""
    types = {name: conversion.sql_type for name, conversion in frame.conversions.items()}
    options = LoadOptions(types=types, decimal_mark=".", replace=replace, alter=replace)
    with session.address() as dsn:
        loading.load_as_named(dsn, frame.data, table, options, partial(advance, "Loading"))
    return find_table(session, table).identifier.as_string()


def with_key(
    session: Session, table: str, frame: Prepared, request: TrainRequest, naming: str | None
) -> tuple[TrainRequest, list[str]]:
    """Return the whole request, and the key's columns: those given or found, or else the position.

    `naming` is the column of an index that names the rows, and so is no trait of theirs.
    """
    position = frame.data.column_names[-1]
    ignored = [position, naming] if naming else [position]
    coded = [name for name in frame.coded if name not in ignored]
    given = [{"ignore": ignored, "categorical": coded}, *request.given]
    options = TrainRequest(given).applied_to(TrainOptions())
    key = options.key
    if key is None and naming is None:
        relation = find_table(session, table)
        with session.address() as dsn, open_source(dsn, relation) as source:
            key = next((c.name for c in choose(source, options) if c.kind == KeyColumn.kind), None)
    if key is None:
        key, given = position, [*given, {"key": position}]
    return TrainRequest(given, reset_options=True), [key] if isinstance(key, str) else list(key)


def is_unique(session: Session, table: str, columns: Collection[str]) -> bool:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    query = sql.SQL("SELECT FROM {} WHERE ({}) IS NOT NULL GROUP BY {} HAVING count(*) > 1 LIMIT 1")
    relation = find_table(session, table)
    with session.connection() as connection:
        return (
            connection.execute(query.format(relation.identifier, names, names)).fetchone() is None
        )


def discard(session: Session, table: str) -> None:
    """The model goes first, or it would wait for a rebuilt table."""
    relation = find_table(session, table)
    if models.list_models(session, table):
        models.drop(session, table)
    with session.connection() as connection:
        connection.execute(sql.SQL("DROP TABLE {}").format(relation.identifier))
