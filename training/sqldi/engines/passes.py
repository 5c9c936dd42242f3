"""What an engine does: it holds the rows, and runs the model's passes over them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from sqldi.model.arrays import TokenMatrix
from sqldi.model.columns import Column
from sqldi.model.fold import ColumnTotals, Folded, TokenSums
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.model.working import Working


class Passes(Protocol):
    """Rows that have been read and counted. `encode` comes first."""

    def encode(self, vocabulary: Vocabulary, sampled_share: float) -> TokenMatrix:
        """Encode every row, and return a random share of them."""

    def token_sums(self, working: Working, span: slice) -> Iterator[tuple[float, TokenSums]]:
        """Yield sums that add up to those over all rows, each with the share done so far."""

    def folded_keys(self, working: Working) -> Iterator[Folded]:
        """Yield every key once."""


@dataclass(frozen=True)
class FoldedColumn:
    """A finished column. `parts` can be read once, and come from disk."""

    column: Column
    totals: ColumnTotals
    parts: Iterable[Folded]
    vocabulary: ColumnVocabulary | None = None
