"""The SQL type of each Arrow type, and its values as PostgreSQL reads them."""

import json
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from sqldi.ingest.cells import any_match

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
    (types.is_interval, "interval"),
    (types.is_nested, "jsonb"),
    (types.is_binary, "bytea"),
    (types.is_large_binary, "bytea"),
    (types.is_fixed_size_binary, "bytea"),
    (types.is_binary_view, "bytea"),
)


def known_type(field: pa.Field) -> pa.DataType:
    """Until pandas has told Arrow of its own types, a period such as 2024-01 is just 648."""
    if not (field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."):
        return field.type
    import pandas as pd

    pa.array(pd.array([], "period[M]"))
    return pa.ipc.read_schema(pa.schema([field]).serialize())[0].type


def sql_type(kind: pa.DataType) -> str:
    if types.is_dictionary(kind):
        return sql_type(kind.value_type)
    if types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if isinstance(kind, pa.BaseExtensionType):
        return "uuid" if kind.extension_name == "arrow.uuid" else "text"
    return next((name for fits, name in _SQL_TYPES if fits(kind)), "text")


def as_text(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """`kind` is the type that `known_type` gave."""
    if isinstance(kind, pa.BaseExtensionType) and values.type == kind.storage_type:
        values = kind.wrap_array(values)
    if isinstance(values.type, pa.BaseExtensionType):
        if values.type.extension_name.startswith("pandas."):
            series = values.to_pandas()
            return pa.array(list(map(str, series)), pa.string(), mask=series.isna().to_numpy())
        return _each(values, str)
    match sql_type(values.type):
        case "jsonb":
            return _each(values, as_json)
        case "bytea":
            return _each(values, _hex)
        case "interval":
            return _interval(values)
        case "date" | "timestamp" | "timestamptz":
            return _moment(values)
        case "real":
            values = values.cast(pa.float32())
    return values.cast(pa.string())


def as_json(value: object, default: Callable[[object], object] = str) -> str:
    return json.dumps(_finite(value), default=default)


def _interval(values: pa.Array) -> pa.Array:
    if types.is_interval(values.type):
        return _each(values, lambda v: f"{v.months:+} months {v.days:+} days {_seconds(v[2])}")
    if values.type.unit == "ns" and (values.cast(pa.int64()).fill_null(0).to_numpy() % 1000).any():
        return _each(values.cast(pa.int64()), _seconds)
    micros = values.cast(pa.duration("us")).cast(pa.int64())
    return pc.binary_join_element_wise(micros.cast(pa.string()), "microseconds", " ")


def _seconds(nanoseconds: int) -> str:
    return f"{Decimal(nanoseconds).scaleb(-9):+f} seconds"


def _moment(values: pa.Array) -> pa.Array:
    if getattr(values.type, "tz", None):
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    text = values.cast(pa.string())
    if any_match(text, "^(?:<|-|0000)"):
        raise OverflowError("a date is not in the years 1 to 32767")
    return text


def _hex(value: bytes) -> str:
    return f"\\x{value.hex()}"


def _each(values: pa.Array, write: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if v is None else write(v) for v in values.to_pylist()], pa.string())


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist()
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_finite(item) for item in value]
    if isinstance(value, bytes):
        return _hex(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
