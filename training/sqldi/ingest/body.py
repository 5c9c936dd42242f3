"""Leaving out the rows below the header that are not data, for text files and sheets alike."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.footers import MOST_FOOTER_ROWS, footer_start
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.source import CellBatch, InputTable, RaggedRowError, Row
from sqldi.spelling import option

# A footer is told from the rows above it.
_JUDGED_ROWS = 3 * MOST_FOOTER_ROWS
# A total's label stands in one of the first columns.
_LABEL_COLUMNS = 3


def only_data(source: InputTable, options: LoadOptions) -> InputTable:
    def batches() -> Iterator[CellBatch]:
        rows = filter(len, map(body.without_headers, source.batches()))
        for batch in rows if options.last_line else body.without_footer(rows):
            body.remark_on_totals(batch)
            yield batch

    body = _Body(source)
    return replace(source, batches=batches)


class _Body:
    def __init__(self, source: InputTable) -> None:
        self._headers, self._unit, self._notices = source.headers, source.unit, source.notices
        # The rows are read more than once, and each matter gets one notice.
        self._remarked: set[str] = set()

    def without_headers(self, batch: CellBatch) -> CellBatch:
        """Files that were joined, and reports of several pages, repeat their header."""
        names = {header for header in self._headers if header}
        if len(names) < 2:
            return batch
        # After a byte order mark, the quotes of a joined file's first cell are read as text.
        known = pa.array([*names, "", f'"{self._headers[0]}"'])
        places = np.arange(len(batch))
        for column in batch.columns:
            cells = column if len(places) == len(batch) else column.take(places)
            places = places[pc.is_in(cells, known).to_numpy(zero_copy_only=False)]
            if not len(places):
                return batch
        repeats = [place for place in places.tolist() if self._is_header(batch.row(place), names)]
        return batch.only(np.delete(np.arange(len(batch)), repeats)) if repeats else batch

    def _is_header(self, row: Row, names: set[str]) -> bool:
        cells = [row.cells[0].strip('"'), *row.cells[1:]]
        if cells == self._headers:
            self._remark(
                "header",
                f"The header comes again on {self._unit} {row.line}. Every such {self._unit} was "
                "left out.",
            )
        elif names <= set(cells):
            raise InputError(
                f"{self._unit.capitalize()} {row.line} has the header in another order: {row}.",
                f"Give the parts one order, or load them apart with {option('last_line')} and "
                f"{option('header_line')}.",
            )
        return cells == self._headers

    def without_footer(self, batches: Iterator[CellBatch]) -> Iterator[CellBatch]:
        """Hold the last two batches back, until it is known where the data ends."""
        held: list[CellBatch] = []
        ragged = None
        try:
            for batch in batches:
                held.append(batch)
                if len(held) > 2:
                    yield held.pop(0)
        except RaggedRowError as error:
            ragged = error
        places = [(batch, index) for batch in held for index in range(len(batch))[-_JUDGED_ROWS:]]
        rows = [batch.row(index) for batch, index in places[-_JUDGED_ROWS:]]
        regular = len(rows)
        rows += ragged.rows if ragged else []
        start = footer_start(rows, len(self._headers))
        if ragged and start > regular:
            raise ragged
        if start < len(rows):
            self._remark_on_footer(rows[start:], may_be_loaded=ragged is None)
        wanted = sum(map(len, held)) - (regular - start)
        for batch in held:
            if wanted > 0:
                yield batch if wanted >= len(batch) else batch.only(np.arange(wanted))
            wanted -= len(batch)

    def _remark_on_footer(self, rows: list[Row], *, may_be_loaded: bool) -> None:
        first, last = rows[0], rows[-1]
        place = f" {first.line} was" if last is first else f"s {first.line} to {last.line} were"
        keeping = option("last_line", last.line + last.lines - 1)
        self._remark(
            "footer",
            f"{self._unit.capitalize()}{place} left out as a total or a footer: {first}."
            + f" If that is data, give {keeping}." * may_be_loaded,
        )

    def remark_on_totals(self, batch: CellBatch) -> None:
        """Among the rows, a total may be a value like any other, so it stays."""
        for column in () if "total" in self._remarked else batch.columns[:_LABEL_COLUMNS]:
            is_total = pc.or_(pc.ends_with(column, "otal"), pc.ends_with(column, "TOTAL"))
            with suppress(IndexError):
                row = batch.row(pc.indices_nonzero(is_total)[0].as_py())
                if row.figures:
                    self._remark(
                        "total",
                        f"{self._unit.capitalize()} {row.line} was loaded, but may be a total: "
                        f"{row}. If so, delete such rows, or they will count twice.",
                    )

    def _remark(self, matter: str, notice: str) -> None:
        if matter not in self._remarked:
            self._remarked.add(matter)
            self._notices.append(notice)
