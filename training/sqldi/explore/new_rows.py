"""Converting dicts, Series and DataFrames to rows that a model can score."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from sqldi.api.questions import Given, NewRow
from sqldi.errors import InputError
from sqldi.explore.frames import as_text, as_texts


def is_row(value: object) -> bool:
    """A Series that is not labelled by names is a column, and so holds values."""
    if isinstance(value, pd.Series):
        return any(isinstance(name, str) for name in value.index)
    return isinstance(value, Mapping)


def as_pandas(rows: Any) -> Any:
    """Convert a frame of polars or Arrow, and leave anything else."""
    if isinstance(rows, pd.DataFrame) or not (
        hasattr(rows, "schema") and hasattr(rows, "to_pandas")
    ):
        return rows
    import pyarrow as pa

    return pa.table(rows).to_pandas(integer_object_nulls=True)


def as_given(value: Any) -> Given:
    return as_rows(value)[0] if is_row(value) else as_text(value)


def all_as_given(values: object) -> Sequence[Given]:
    if isinstance(values, list | tuple):
        return [as_given(value) for value in values]
    return as_rows(values) if isinstance(values, Mapping) else as_texts(values)


def given_rows(rows: Any) -> Sequence[Given]:
    """Read one or several rows or keys."""
    if isinstance(rows, pd.DataFrame) or is_row(rows):
        return as_rows(rows)
    return [as_given(each) for each in _listed(rows)]


def index_for(rows: Any) -> pd.Index:
    """Return the index for an answer about what `given_rows` reads."""
    if is_row(rows):
        name = getattr(rows, "name", None)
        return pd.Index([0 if name is None else name])
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.index
    listed = _listed(rows)
    return pd.RangeIndex(len(listed)) if any(map(is_row, listed)) else pd.Index(listed)


def _listed(rows: Any) -> list[Any]:
    return list(rows) if isinstance(rows, list | pd.Series | pd.Index | np.ndarray) else [rows]


def as_rows(rows: Any) -> list[NewRow]:
    cells: Iterable[Iterable[object]]
    if isinstance(rows, pd.DataFrame):
        labels, cells = list(rows.columns), rows.itertuples(index=False, name=None)
    elif is_row(rows):
        labels, cells = list(rows.keys()), [[cell for _, cell in rows.items()]]
    else:
        raise InputError(
            f"Rows are needed here, not a {type(rows).__name__}.",
            "Give a DataFrame, or one row as a dict or a Series, labelled by the table's columns.",
        )
    names = [str(label) for label in labels]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"A row has two columns named {repeated[0]!r}.", "Leave one of them out.")
    return [dict(zip(names, map(_as_json, row), strict=True)) for row in cells]


def _as_json(cell: Any) -> Any:
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, Mapping):
        return {str(name): _as_json(item) for name, item in cell.items()}
    if pd.api.types.is_list_like(cell):
        return [_as_json(item) for item in cell]
    if pd.isna(cell):
        return None
    if isinstance(cell, timedelta | np.timedelta64):
        return str(pd.Timedelta(cell))
    if isinstance(cell, np.bool_ | np.integer):
        return cell.item()
    if isinstance(cell, float | np.floating) and math.isfinite(cell):
        return float(str(cell))
    return as_text(cell)
