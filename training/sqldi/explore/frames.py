"""Converting answers to DataFrames, and pandas' values to arguments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from sqldi.api.values import Params, Table
from sqldi.errors import InputError


def to_frame(table: Table) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_to_series, table.columns))))
    frame.columns = list(table.names)
    return frame


def records_frame(kind: Any, records: Sequence[Any]) -> pd.DataFrame:
    """Make a row of each record, which is an instance of the dataclass `kind`."""
    names = [field.name for field in fields(kind)]
    return to_frame(Table(names, [[getattr(each, name) for each in records] for name in names]))


def as_text(value: object) -> str:
    """Write a value as PostgreSQL reads it. A tuple is a composite key, and a set an array."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, tuple) and len(value) > 1:
        return f"({','.join(_as_field(as_text(part)) for part in value)})"
    if isinstance(value, set | frozenset):
        labels = (as_text(label).replace("\\", "\\\\").replace('"', '\\"') for label in value)
        return "{" + ",".join(f'"{label}"' for label in sorted(labels)) + "}"
    if pd.api.types.is_list_like(value):
        raise InputError(
            f"One value is needed here, not a {type(value).__name__}.",
            "For what is like several values together, use cluster(). "
            "For a set column, give a set of labels.",
        )
    if pd.isna(value):
        raise InputError(f"{value!r} is a missing value, which has no score.")
    return str(value)


def _as_field(text: str) -> str:
    return text if text.isalnum() else '"' + text.replace("\\", "\\\\").replace('"', '""') + '"'


def as_texts(values: object) -> list[str]:
    if isinstance(values, pd.DataFrame):
        raise InputError("Values are needed here, not a DataFrame.", "Pass one of its columns.")
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return [as_text(value) for value in values]
    return [as_text(values)]


def as_params(params: object) -> Params:
    """Turn what comes out of a DataFrame into what the driver can bind."""
    if params is None:
        return None
    if isinstance(params, Mapping):
        return {name: _plain(value) for name, value in params.items()}
    if isinstance(params, list | tuple):
        return [_plain(value) for value in params]
    raise InputError(
        f"params cannot be a {type(params).__name__}.",
        "Give a list for %s, or a dict for %(name)s.",
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | pd.Series | pd.Index | np.ndarray):
        return [_plain(item) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _to_series(values: Any) -> pd.Series:
    if isinstance(values, np.ndarray):
        return pd.Series(values)
    types = set(map(type, values))
    present = types - {type(None)}
    if present in ({int}, {bool}) and present != types:
        # As floats, long identifiers would lose digits.
        return pd.Series(values, dtype="boolean" if bool in types else "Int64")
    if present == {Decimal} and all(map(_fits_a_float, values)):
        return pd.Series([None if value is None else float(value) for value in values], dtype=float)
    return pd.Series(values, dtype=None if present else object)


def _fits_a_float(number: Decimal | None) -> bool:
    """Rounding a fraction does no harm, but a number beyond 2^53 may be an identifier."""
    if number is None or not number.is_finite():
        return True
    return abs(number) <= 2**53
