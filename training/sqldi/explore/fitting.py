"""`sqldi.fit`: from a DataFrame to a model, in one step."""

import os
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Any

import pandas as pd

from sqldi.api import fitting, training
from sqldi.errors import InputError, SqldiError
from sqldi.explore.database import train_request
from sqldi.explore.display import Card, progress_bar
from sqldi.explore.labels import FrameLabels
from sqldi.explore.model import Model
from sqldi.explore.session import PythonSession, as_options
from sqldi.options import COLUMN_OPTIONS, COLUMN_SETTINGS, TrainOptions


def fit(
    frame: Any,
    *,
    dsn: str | None = None,
    table: str | None = None,
    replace: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Model:
    """Train on a DataFrame of pandas or polars, or an Arrow table. Takes the options of `train`.

    Options and answers use the frame's own column names, and answers about rows carry its index.
    The rows go into a table that is dropped with the model, unless `table` names one to keep.
    `replace` refills that. The table has an added column, `row_position`.

    Rows are named by the key, if one is given or found, and by the index if there is none or the
    index is named and unique. For polars and Arrow, the index is the position.

    Text that holds numbers or dates is read as in a file, with a note. Whole numbers without a gap
    stay text, as does a column that you give another kind. A categorical stays one.
    """
    labels, index, columns = _taken_apart(frame)
    data = fitting.as_arrow(columns)
    *names, position = data.column_names
    stored = dict(zip(labels or names, names, strict=True))
    request = as_options(train_request, _renamed(options, stored)).with_stored_names(names)
    prepared = fitting.prepare(data, as_options(lambda _: request.applied_to(TrainOptions()), {}))
    index = pd.RangeIndex(len(data)) if index is None else index
    own_labels = FrameLabels(index, stored, position, prepared.readers)

    session = PythonSession(dsn, quiet=quiet)
    for notice in prepared.notices:
        session.show(Card(notice))
    with progress_bar(quiet=quiet) as advance:
        wanted = table or f"sqldi_frame_{token_hex(6)}"
        name = fitting.store(session, prepared, wanted, advance, replace=replace)
    model = Model(session, name, own_labels)
    release = weakref.finalize(model, _release, session, None if table else name, os.getpid())
    try:
        naming = stored[index.name] if index.name is not None and index.is_unique else None
        request, key = fitting.with_key(session, name, prepared, request, naming)
        run = partial(training.train, session, name, request)
        session.show_run(run, with_kinds=True, with_indexes=table is not None)
        if key == [position]:
            own_labels.set_key(key, None)
        elif fitting.is_unique(session, name, key):
            own_labels.set_key(key, pd.Series(data[key[0]].to_pylist()) if len(key) == 1 else None)
    except BaseException:
        release()
        raise
    return model


def _taken_apart(frame: Any) -> tuple[list[Any], pd.Index | None, Any]:
    """Return a pandas frame's labels and index, and its columns with the index's named levels."""
    if not isinstance(frame, pd.DataFrame):
        if getattr(getattr(frame, "schema", None), "pandas_metadata", None):
            return _taken_apart(frame.to_pandas())
        return [], None, frame
    if not frame.columns.is_unique:
        raise InputError(
            f"The frame has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.",
            "Rename one, or leave it out.",
        )
    index = frame.index
    levels = [name for name in index.names if name is not None and name not in frame.columns]
    columns = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    if index.name in frame.columns:
        index = index.rename(None)
    return list(columns.columns), index, columns


def _renamed(options: Mapping[str, Any], stored: Mapping[Any, str]) -> dict[str, Any]:
    """A frame's label may be a number or a tuple."""

    def name_of(label: Any) -> Any:
        return stored.get(label, label) if pd.api.types.is_hashable(label) else label

    renamed = dict(options)
    for option, value in options.items():
        if option in COLUMN_SETTINGS and isinstance(value, Mapping):
            renamed[option] = {name_of(label): each for label, each in value.items()}
        elif option in COLUMN_OPTIONS and value is not None:
            one = name_of(value)
            renamed[option] = list(map(name_of, one)) if pd.api.types.is_list_like(one) else one
    return renamed


def _release(session: PythonSession, table: str | None, owner: int) -> None:
    if os.getpid() == owner:  # A forked process has a copy of the model.
        with suppress(SqldiError):
            if table is not None:
                fitting.discard(session, table)
        session.close()
