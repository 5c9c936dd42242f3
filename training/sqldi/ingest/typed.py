"""Arrow data, such as a Parquet file's, whose columns bring their own types."""

import json
import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from sqldi.errors import InputError
from sqldi.ingest.source import CellBatch, InputTable, check_width

BATCH_CELLS = 200_000
_SQL_TYPES = (
    (types.is_boolean, "boolean"),
    (types.is_uint64, "numeric"),
    (types.is_int64, "bigint"),
    (types.is_uint32, "bigint"),
    (types.is_integer, "integer"),
    (types.is_float64, "double precision"),
    (types.is_floating, "real"),
    (types.is_decimal, "numeric"),
    (types.is_date, "date"),
    (types.is_time, "time"),
    (types.is_duration, "interval"),
    (types.is_nested, "jsonb"),
    (types.is_binary, "bytea"),
    (types.is_large_binary, "bytea"),
    (types.is_fixed_size_binary, "bytea"),
)


def read_parquet(path: Path) -> InputTable:
    try:
        with parquet.ParquetFile(path) as file:
            schema, rows = file.schema_arrow, file.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise _damaged(error) from None
    check_width(len(schema))
    batches = partial(_parquet_batches, path, len(schema), rows)
    return InputTable(headers=schema.names, batches=batches, schema=schema, known_rows=rows)


def sql_type(arrow_type: pa.DataType) -> str:
    if types.is_dictionary(arrow_type):
        return sql_type(arrow_type.value_type)
    if types.is_timestamp(arrow_type):
        return "timestamptz" if arrow_type.tz else "timestamp"
    if isinstance(arrow_type, pa.BaseExtensionType):
        return "uuid" if arrow_type.extension_name == "arrow.uuid" else "text"
    return next((name for fits, name in _SQL_TYPES if fits(arrow_type)), "text")


def as_text(values: pa.Array) -> pa.Array:
    """Write values as PostgreSQL reads them."""
    if types.is_dictionary(values.type):
        return as_text(values.dictionary).take(values.indices)
    if isinstance(values.type, pa.BaseExtensionType):
        return _each(values, str)
    match sql_type(values.type):
        case "jsonb":
            return _each(values, as_json)
        case "bytea":
            return _each(values, lambda value: f"\\x{value.hex()}")
        case "interval" if values.type.unit == "ns" and _has_nanoseconds(values):
            return _each(values.cast(pa.int64()), lambda n: f"{Decimal(n).scaleb(-9):f} seconds")
        case "interval":
            micros = values.cast(pa.duration("us")).cast(pa.int64())
            return pc.binary_join_element_wise(micros.cast(pa.string()), "microseconds", " ")
        case "timestamptz":
            values = values.cast(pa.timestamp(values.type.unit, "UTC"))
        case "real":
            values = values.cast(pa.float32())
    return values.cast(pa.string())


def _has_nanoseconds(values: pa.Array) -> bool:
    return bool((values.cast(pa.int64()).fill_null(0).to_numpy() % 1000).any())


def as_json(value: object, default: Callable[[object], object] = str) -> str:
    return json.dumps(_finite(value), default=default)


def _each(values: pa.Array, write: Any) -> pa.Array:
    return pa.array([None if v is None else write(v) for v in values.to_pylist()], pa.string())


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist()
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _parquet_batches(path: Path, width: int, rows: int) -> Iterator[CellBatch]:
    try:
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            yield from numbered(file.iter_batches(BATCH_CELLS // width, use_threads=False), rows)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(error) from None


def numbered(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[CellBatch]:
    done = 0
    for batch in batches:
        lines = range(done + 1, done + len(batch) + 1)
        done += len(batch)
        yield CellBatch([as_text(c) for c in batch.columns], lines.__getitem__, done / max(rows, 1))


def _damaged(error: Exception) -> InputError:
    return InputError(f"The Parquet data cannot be read: {error}", "Get the file again.")
