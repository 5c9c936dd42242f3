"""Between a user's own labels for columns and rows, and those of the table behind a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sqldi.errors import InputError
from sqldi.explore.new_rows import is_row

# The columns of an answer whose cells name columns.
_NAMING = ("column", "column_name", "source_column")


class TableLabels:
    """A table's own names and keys need no translation."""

    def column(self, label: Any) -> Any:
        return label

    def value(self, value: Any, column: Any) -> Any:
        """Translate a value of `column`, or a new row."""
        return value

    def rows(self, rows: Any) -> Any:
        """Translate new rows, or keys."""
        return rows

    def answer(self, frame: pd.DataFrame, column: Any) -> pd.DataFrame:
        """Translate a frame that has a row for each of some values of `column`."""
        return frame

    def source_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame

    def listed(self, frame: pd.DataFrame, column: Any) -> pd.DataFrame:
        """Like `answer`, but the first column always names the value."""
        return frame

    def cells(self, frame: pd.DataFrame, rows_of: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
        """Translate a frame whose column `key` has keys as text. `rows_of` reads their rows."""
        return frame

    def named(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Translate a frame whose cells name columns."""
        return frame

    def aligned(self, series: pd.Series, listed: pd.DataFrame, column: Any) -> pd.Series:
        """Give each row of a frame from `listed` its cell of a Series that is indexed by value."""
        return series.reindex(listed.iloc[:, 0])

    def values(self, values: Any, column: Any) -> Any:
        if not pd.api.types.is_list_like(values) or isinstance(values, Mapping | pd.DataFrame):
            return self.value(values, column)
        return [self.value(value, column) for value in values]

    def columns(self, labels: Any) -> Any:
        if labels is None or not pd.api.types.is_list_like(labels):
            return self.column(labels)
        return [self.column(label) for label in labels]


class FrameLabels(TableLabels):
    """A frame's table has an added column with each row's position, which may be its key."""

    def __init__(
        self,
        index: pd.Index,
        stored: Mapping[Any, str],
        position: str,
        readers: Mapping[str, Callable[[list[Any]], list[Any]]],
    ) -> None:
        self._index, self._stored, self._position, self._readers = index, stored, position, readers
        self._labels = {name: label for label, name in stored.items()}
        self._key: Sequence[str] = ()
        self._keys: pd.Series | None = None

    def set_key(self, names: Sequence[str], keys: pd.Series | None) -> None:
        """Give the key's columns if it names single rows, and its values if it is the frame's."""
        self._key, self._keys = names, keys

    def column(self, label: Any) -> Any:
        if self._is_added_key and label is not None and label == self._index.name:
            return self._position
        return self._stored.get(label, label) if pd.api.types.is_hashable(label) else label

    def value(self, value: Any, column: Any) -> Any:
        if isinstance(value, Mapping | pd.Series):
            (row,) = self.rows(pd.DataFrame([dict(value)], dtype=object)).to_dict("records")
            return row
        if not self._is_key(column) or not pd.api.types.is_hashable(value):
            return value
        if self._is_added_key:
            return self._position_of(value)
        # A label of the index may stand for its row's key, where the two cannot be confused.
        is_label = self._keys is not None and self._keys.dtype.kind != self._index.dtype.kind
        if (
            self._keys is not None
            and is_label
            and value in self._index
            and not self._keys.eq(value).any()
        ):
            return self._keys.iloc[self._position_of(value)]
        return value

    def rows(self, rows: Any) -> Any:
        frame = rows
        if not isinstance(frame, pd.DataFrame):
            is_one = is_row(rows) or isinstance(rows, tuple)
            return self.value(rows, None) if is_one else self.values(rows, None)
        columns = {self._stored.get(label, label): cells for label, cells in frame.items()}
        for name in self._stored.keys() & frame.index.names:
            columns.setdefault(self._stored[name], frame.index.get_level_values(name))
        for name in columns.keys() & self._readers.keys():
            columns[name] = pd.Series(self._readers[name](list(columns[name])), dtype=object)
        return pd.DataFrame({name: cells.array for name, cells in columns.items()}, frame.index)

    def answer(self, frame: pd.DataFrame, column: Any) -> pd.DataFrame:
        if self._position in frame:
            places = frame.pop(self._position)
            if self._is_key(column):
                frame = self._indexed(frame, places)
        return frame.rename(columns=self._labels)

    def source_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._indexed(frame, frame.pop(self._position)).rename(columns=self._labels)

    def listed(self, frame: pd.DataFrame, column: Any) -> pd.DataFrame:
        frame = self.answer(frame, column)
        if self._is_key(column):
            name = "index" if frame.index.name is None else frame.index.name
            place = 0 if self._is_added_key else frame.shape[1]
            frame.insert(place, name, frame.index.to_flat_index(), allow_duplicates=True)
        return frame

    def cells(self, frame: pd.DataFrame, rows_of: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
        if self._key:
            places, keys = pd.factorize(frame["key"])
            if (places >= 0).all():
                frame.index = rows_of(list(keys)).index.take(places)
            if self._is_added_key:
                frame["key"] = frame.index.to_flat_index()
        return self.named(frame)

    def named(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name in frame.columns.intersection(_NAMING):
            if any(self._labels.get(cell, cell) != cell for cell in frame[name].dropna()):
                frame[name] = [self._labels.get(cell, cell) for cell in frame[name]]
        return frame

    def aligned(self, series: pd.Series, listed: pd.DataFrame, column: Any) -> pd.Series:
        if self._is_key(column) and series.index.names == self._index.names:
            return series.reindex(listed.index)
        return super().aligned(series, listed, column)

    @property
    def _is_added_key(self) -> bool:
        return list(self._key) == [self._position]

    def _is_key(self, column: Any) -> bool:
        return bool(self._key) and (column is None or [self.column(column)] == list(self._key))

    def _indexed(self, frame: pd.DataFrame, places: Iterable[int]) -> pd.DataFrame:
        """The index's own levels were stored as columns, and would now be there twice."""
        levels = [self._stored[name] for name in self._index.names if name in self._stored]
        frame = frame.drop(columns=levels, errors="ignore")
        return frame.set_axis(self._index.take(np.fromiter(places, np.int64)))

    def _position_of(self, label: Any) -> int:
        if label not in self._index:
            raise InputError(
                f"The frame's index has no {label!r}.",
                "Rows are named by the index. For a column's value, name it with column=.",
            )
        places = np.atleast_1d(np.arange(len(self._index))[self._index.get_loc(label)])
        if len(places) != 1:
            raise InputError(
                f"{len(places):,} rows of the frame have the label {label!r}.",
                "Give the row itself, or fit a frame whose index is unique.",
            )
        return int(places[0])
