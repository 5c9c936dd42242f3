"""The first pass. It refuses a table whose distinct values cannot be held, as soon as it knows."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

from sqldi.errors import InputError
from sqldi.model.arrays import Batch
from sqldi.model.budget import MEBIBYTE, Budget
from sqldi.model.counts import Counted
from sqldi.model.kinds import Column
from sqldi.model.vocabulary import TableCounts
from sqldi.spelling import option


class LimitedCounts(TableCounts):
    def __init__(
        self,
        columns: Sequence[Column],
        earlier: Mapping[str, Counted],
        budget: Budget,
        expected_rows: int,
        _partition: int,
    ) -> None:
        super().__init__(columns, earlier)
        self._budget = budget
        self._expected_rows = expected_rows

    def add(self, batch: Batch) -> None:
        super().add(batch)
        self._require_room()

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._require_room()

    def _require_room(self) -> None:
        needs = {column: counts.peak_bytes for column, counts in self.columns.items()}
        if sum(needs.values()) <= self._budget.counting_bytes:
            return
        column = max(needs, key=needs.__getitem__)
        # This errs on the high side: it assumes that new values keep arriving at the same rate.
        at_most = Budget.limit_for_vocabulary(
            sum(needs.values()) * max(self._expected_rows, self.rows) // self.rows
        )
        remedy = "Leave it out"
        if column.has_labels:
            remedy = f"Name it in {option('key')}, whose values can be any number, leave it out"
        raise InputError(
            f"The distinct values do not fit in {self._budget.limit // MEBIBYTE:,} MB of memory: "
            f'column "{column.name}" has {self.columns[column].distinct_so_far:,} '
            f"{column.token_noun} or more in the first {self.rows:,} rows.",
            f"{remedy} with {option('ignore')}, or raise {option('memory')}; "
            f"{math.ceil(at_most / (1024 * MEBIBYTE))}GB should be enough.",
        )
