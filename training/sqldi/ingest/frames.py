"""pandas DataFrames, which are read by way of Arrow."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from sqldi.ingest.source import CellBatch, InputTable, check_width
from sqldi.ingest.typed import BATCH_CELLS, as_json, numbered


def read_frame(frame: pd.DataFrame) -> InputTable:
    """An index becomes columns, unless it is unnamed and only numbers the rows."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    check_width(frame.shape[1])
    headers = [
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    columns, kinds = zip(*(_column(series) for _, series in frame.items()), strict=True)
    table = pa.table(list(columns), names=headers)
    schema = pa.schema(zip(headers, kinds, strict=True))

    def batches() -> Iterator[CellBatch]:
        return numbered(iter(table.to_batches(BATCH_CELLS // len(headers))), len(table))

    return InputTable(headers=headers, batches=batches, schema=schema, known_rows=len(table))


def _column(series: pd.Series) -> tuple[pa.Array, pa.DataType]:
    """Return the values and their type. Lists and dicts are written as JSON already.

    Arrow would give every dict the keys of all the others, and cannot hold mixed ones.
    """
    if series.dtype == object:
        given = series.dropna()
        if len(given) and all(isinstance(v, dict | list | tuple | set | np.ndarray) for v in given):
            texts = [as_json(value, _unless_missing) for value in series]
            return pa.array(texts, pa.string(), mask=series.isna().to_numpy()), pa.struct([])
    values = _from_series(series)
    return values, values.type


def _unless_missing(value: object) -> str | None:
    return None if value is pd.NA or value is pd.NaT else str(value)


def _from_series(series: pd.Series) -> pa.Array:
    try:
        values = pa.array(series, from_pandas=True)
        plain = values.type.value_type if types.is_dictionary(values.type) else values.type
        if not isinstance(plain, pa.ExtensionType):
            return values
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Arrow has no plain type for mixed objects, periods or pd.cut's intervals, so they become text.
    return pa.array(list(map(str, series)), pa.string(), mask=series.isna().to_numpy())
