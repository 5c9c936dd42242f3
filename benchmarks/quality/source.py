"""A table that contenders learn from, and what they learn."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sp.csr_array

KEY = "id"


@dataclass(frozen=True)
class Source:
    """Rows without their labels. Where the table has a key, it is the row's number."""

    name: str
    frame: pd.DataFrame
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    text: tuple[str, ...]
    has_key: bool

    @classmethod
    def of(
        cls, name: str, frame: pd.DataFrame, *, has_key: bool, text: tuple[str, ...] = ()
    ) -> "Source":
        """Numbers with more than two values are numeric, and the rest is categorical."""
        frame = frame.reset_index(drop=True)
        numeric = tuple(c for c in frame.select_dtypes("number") if frame[c].nunique() > 2)
        categorical = tuple(c for c in frame if c not in numeric + text)
        labels = {column: frame[column].map(str, na_action="ignore") for column in categorical}
        return cls(name, frame.assign(**labels), categorical, numeric, text, has_key)

    def values(self, column: str) -> pd.Index:
        """Return a column's values in order of first appearance, as all contenders' vectors are."""
        if column == KEY:
            return pd.RangeIndex(len(self.frame))
        return pd.Index(self.frame[column].dropna().unique())

    def row_counts(self, column: str) -> Array:
        if column == KEY:
            return np.ones(len(self.frame))
        return np.asarray(self.frame[column].value_counts()[self.values(column)])

    @cached_property
    def fingerprint(self) -> str:
        kinds = repr((self.categorical, self.numeric, self.text, self.has_key))
        return hashlib.sha256((kinds + self.frame.to_csv()).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Model:
    """A vector for each value of the key and the categorical columns."""

    vectors: dict[str, Matrix] = field(default_factory=dict)
    # For a method that scores rows itself, instead of giving them vectors.
    row_commonality: Array | None = None
