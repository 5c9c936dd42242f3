"""pandas DataFrames, which are read by way of Arrow."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
from pyarrow import types

from sqldi.ingest.source import CellBatch, InputTable, check_width
from sqldi.ingest.typed import BATCH_CELLS, numbered


def read_frame(frame: pd.DataFrame) -> InputTable:
    """An index becomes columns, unless it is unnamed and only numbers the rows."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    check_width(frame.shape[1])
    headers = [
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    table = pa.table([_from_series(series) for _, series in frame.items()], names=headers)

    def batches() -> Iterator[CellBatch]:
        return numbered(iter(table.to_batches(BATCH_CELLS // len(headers))), len(table))

    return InputTable(headers=headers, batches=batches, schema=table.schema, known_rows=len(table))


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
