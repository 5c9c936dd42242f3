"""DataFrames of pandas, polars or Arrow. All are read by way of Arrow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from sqldi.errors import InputError
from sqldi.ingest.arrow_text import as_json
from sqldi.ingest.source import InputTable, check_width
from sqldi.ingest.typed import index_field, read_table

_JSON = {b"json": b""}


def as_arrow(frame: Any) -> pa.Table:
    """A pandas index becomes columns, unless it is unnamed and only numbers the rows.

    An unnamed one is called `index`, and is left out when it replaces a table without that column.
    """
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame)
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "schema"):
        raise InputError(
            f"A {type(frame).__name__} cannot be loaded.",
            "Collect it first."
            if hasattr(frame, "collect")
            else "Give a path, a DataFrame of pandas or polars, or an Arrow table.",
        )
    try:
        return pa.table(frame)
    except pa.ArrowException as error:
        raise InputError(
            f"The data has a type that Arrow does not know: {error}", "Cast that column."
        ) from None


def read_frame(table: pa.Table) -> InputTable:
    source = read_table(table)
    added = len(source.headers) - table.num_columns
    as_text = {added + i for i, field in enumerate(table.schema) if field.metadata == _JSON}
    own_types = ["jsonb" if i in as_text else own for i, own in enumerate(source.own_types)]
    return replace(source, own_types=own_types)


def header_of(label: object) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    index = frame.index
    named = [(header_of(label), series) for label, series in frame.items()]
    if not _only_counts(index):
        named[:0] = [
            (index_field(name, level), pd.Series(index.get_level_values(level)))
            for level, name in enumerate(index.names)
        ]
    check_width(len(named))
    fields, columns = zip(*(_column(*each) for each in named), strict=True)
    return pa.table(list(columns), schema=pa.schema(fields))


def _only_counts(index: pd.Index) -> bool:
    """It counts from 0, and in frames that were joined it starts again."""
    if index.names != [None] or not pd.api.types.is_integer_dtype(index) or index.hasnans:
        return False
    labels = index.to_numpy(np.int64)
    return bool(((labels == 0) | (labels == np.r_[-1, labels[:-1]] + 1)).all())


def _column(name: str, series: pd.Series) -> tuple[pa.Field, pa.Array]:
    """Lists and dicts are written as JSON already.

    Arrow would give every dict the keys of all the others, and cannot hold mixed ones.
    """
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    given = series.dropna() if series.dtype == object else ()
    if len(given) and all(isinstance(v, dict | list | tuple | set | np.ndarray) for v in given):
        values = _texts(series, lambda value: as_json(value, _unless_missing))
        return pa.field(name, values.type, metadata=_JSON), values
    values = _from_series(series)
    return pa.field(name, values.type), values


def _unless_missing(value: object) -> str | None:
    return None if value is pd.NA or value is pd.NaT else str(value)


def _from_series(series: pd.Series) -> pa.Array:
    is_held_by_python = series.dtype == object or getattr(series.dtype, "storage", "") == "python"
    if is_held_by_python and pd.api.types.infer_dtype(series) == "string":
        return _texts(series, str)
    try:
        values = pa.array(series, from_pandas=True)
        plain = values.type.value_type if types.is_dictionary(values.type) else values.type
        if not isinstance(plain, pa.ExtensionType):
            return values
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Arrow has no plain type for mixed objects, periods or pd.cut's intervals, so they become text.
    return _texts(series, str)


def _texts(series: pd.Series, write: Callable[[Any], str]) -> pa.Array:
    """Rows that share one long text in the frame share it in Arrow too."""
    distinct: dict[str, int] = {}
    places = [distinct.setdefault(text, len(distinct)) for text in map(write, series.tolist())]
    indices = pa.array(places, pa.int32(), mask=series.isna().to_numpy())
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(distinct), pa.large_string()))
