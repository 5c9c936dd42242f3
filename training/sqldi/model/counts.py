"""What a column holds, and how often."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from sqldi.model.arrays import Integers, Tokens, as_tokens, flattened, group_tokens
from sqldi.model.buckets import Buckets

# While tokens are summed, each is held several times over, and has a place in a hash table.
_COPIES_OF_A_TOKEN = 4
_BYTES_PER_COUNTED_TOKEN = 100


@dataclass(frozen=True)
class Counted:
    """A column's tokens, in the order of their values, and the number of rows of each."""

    tokens: Tokens
    rows: Integers
    buckets: Buckets | None = None
    # What the version that is refreshed called each token, where the names may have changed.
    former_tokens: Tokens | None = None


class ColumnCounts(ABC):
    """The counts of disjoint sets of rows add up, in any order."""

    @abstractmethod
    def add(self, values: pa.Array) -> None: ...

    @abstractmethod
    def merge(self, other: Self) -> None: ...

    @abstractmethod
    def counted(self) -> Counted: ...

    @property
    def peak_bytes(self) -> int:
        """The memory that counting may come to need, where that grows with the table."""
        return 0

    @property
    def distinct_so_far(self) -> int:
        """A lower bound on the number of tokens."""
        return 0


class TokenCounts(ColumnCounts):
    """For cells that arrive as tokens, or as lists of them."""

    def __init__(self) -> None:
        self._tokens = [as_tokens([])]
        self._rows = [np.zeros(0, np.int64)]
        self._backlog = 0

    def add(self, values: pa.Array) -> None:
        encoded = flattened(values).dictionary_encode()
        numbers = encoded.indices.drop_null().to_numpy()
        self._append(encoded.dictionary, np.bincount(numbers, minlength=len(encoded.dictionary)))

    def merge(self, other: Self) -> None:
        counted = other.counted()
        self._append(counted.tokens, counted.rows)

    def counted(self) -> Counted:
        if len(self._rows) > 1:
            pending, self._tokens = pa.concat_arrays(self._tokens), []
            tokens, summing = group_tokens(pending)
            self._tokens, self._rows = [tokens], [summing @ np.concatenate(self._rows)]
            self._backlog = 0
        return Counted(self._tokens[0], self._rows[0])

    @property
    def distinct_so_far(self) -> int:
        return len(self._rows[0])

    @property
    def peak_bytes(self) -> int:
        # Twice the totals, because the backlog can grow as large as they are before it is summed.
        tokens = self._tokens[0]
        return int(
            2 * (_COPIES_OF_A_TOKEN * tokens.nbytes + _BYTES_PER_COUNTED_TOKEN * len(tokens))
        )

    def _append(self, tokens: Tokens, rows: Integers) -> None:
        self._tokens.append(tokens)
        self._rows.append(rows)
        self._backlog += len(rows)
        # Summing only when the backlog outgrows the totals keeps the whole pass linear.
        if self._backlog > len(self._rows[0]):
            self.counted()
