"""Between PostgreSQL's values and pandas'."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from psycopg import sql

from sqldi.errors import InputError
from sqldi.query import describing
from sqldi.query.deployed import Deployed, TrainedColumn

_LARGEST_COUNT = 2**31 - 1


def to_frame(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    frame = pd.DataFrame(dict(enumerate(map(_to_series, columns))))
    frame.columns = list(names)
    return frame


def describe(
    model: Deployed, column: TrainedColumn, tokens: Sequence[str], condition: sql.Composable | None
) -> tuple[list[int], pd.DataFrame]:
    """Return each token's number of rows, and a frame of its value and its typical cells."""
    names, rows = describing.typical_rows(model, column, tokens, condition)
    by_token = {row[0]: row for row in rows}
    gone = (None, 0, *[None] * len(names))
    found = [by_token.get(token, gone) for token in tokens]
    values = describing.typed_values(model, column, tokens)
    cells = [(value, *row[2:]) for value, row in zip(values, found, strict=True)]
    return [row[1] for row in found], to_frame([column.name, *names], cells)


def with_figures(cells: pd.DataFrame, figures: Mapping[str, Any]) -> pd.DataFrame:
    """Put the figures after the value. A source column of the same name makes way."""
    answer = cells.set_axis(_making_way(cells.columns, figures), axis="columns")
    for place, (name, values) in enumerate(figures.items(), 1):
        answer.insert(place, name, values)
    return answer


def as_text(value: object) -> str:
    """Write a value as PostgreSQL reads it."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if pd.api.types.is_list_like(value):
        raise InputError(
            f"One value is needed here, not a {type(value).__name__}.",
            "For what is like several values together, use cluster().",
        )
    if pd.isna(value):
        raise InputError(f"{value!r} is a missing value, which has no score.")
    return str(value)


def as_texts(values: object) -> list[str]:
    if isinstance(values, pd.DataFrame):
        raise InputError("Values are needed here, not a DataFrame.", "Pass one of its columns.")
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return [as_text(value) for value in values]
    return [as_text(values)]


def as_params(params: object) -> Any:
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


def as_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} cannot be {value!r}.", f"Give a whole number from {least} up.")
    return min(int(value), _LARGEST_COUNT)


def _plain(value: Any) -> Any:
    if isinstance(value, list | pd.Series | pd.Index | np.ndarray):
        return [_plain(item) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _making_way(names: Collection[str], reserved: Collection[str]) -> list[str]:
    def free(name: str) -> str:
        while name in reserved or name in names:
            name = f"source_{name}"
        return name

    return [free(name) if name in reserved else name for name in names]


def _to_series(values: Sequence[Any]) -> pd.Series:
    types = set(map(type, values))
    present = types - {type(None)}
    if present in ({int}, {bool}) and present != types:
        # As floats, long identifiers would lose digits.
        return pd.Series(values, dtype="boolean" if bool in types else "Int64")
    if present == {Decimal} and all(map(_fits_a_float, values)):
        return pd.Series([None if value is None else float(value) for value in values], dtype=float)
    return pd.Series(values, dtype=None if present else object)


def _fits_a_float(number: Decimal | None) -> bool:
    """A fraction, such as an average, may be rounded. A whole number may be an identifier."""
    if number is None or not number.is_finite():
        return True
    return abs(number) <= 2**53
