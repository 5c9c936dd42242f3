"""What an engine does: it holds the rows, and runs the model's passes over them."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from sqldi.model.arrays import TokenMatrix
from sqldi.model.columns import Column
from sqldi.model.counts import TableCounts
from sqldi.model.fold import ColumnTotals, TokenFold
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel

# Hears the share of a pass that is done. It raises to end the run.
Report: TypeAlias = Callable[[float], None]


class Passes(Protocol):
    """In the order in which they are called."""

    needs_snapshot_to_the_end: bool

    def read(
        self, source: Source, columns: list[Column], counts: TableCounts, report: Report
    ) -> TableCounts:
        """Keep the rows, and return their counts, which start from the empty `counts`."""

    def encode(self, vocabulary: Vocabulary, sampled_share: float, report: Report) -> TokenMatrix:
        """Encode every row, and return a random share of them."""

    def fold_tokens(self, working: Working, span: slice, report: Report) -> TokenFold: ...

    def key_totals(self, working: Working, report: Report) -> ColumnTotals: ...

    def write_keys(
        self, working: Working, model: StagedModel, column_id: int, constant: float, report: Report
    ) -> None:
        """Fold the keys again: keeping their vectors would take far more disk than the rows do."""
