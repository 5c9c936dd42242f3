"""Telling where the data ends, and a total or a remark begins."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqldi.ingest.missing import is_missing
from sqldi.ingest.source import Row, is_figure

MOST_FOOTER_ROWS = 50

_TOTAL = (
    r"(?:grand |sub-?|overall |report )?totals?|sum|(?:gesamt|end)?summe|(?:ins)?gesamt|totale"
    r"|totaal|totalt|summa|suma|razem|итого|всего|合計|合计|总计|합계"
    r"|(?:closing|ending|end|final|account|available|current|new) balance"
    r"|balance (?:carried forward|c/f|as (?:of|at))|(?:end|schluss)?saldo|kontostand|solde"
)
_IS_TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL}|balance)(?: ?\(.*\))?[\W\d]*")
_NAMES_TOTAL = re.compile(rf"(?i)^\W*(?:{_TOTAL})\b|\btotals?\W*$")
_SUMMARY = re.compile(r"(?i)\W*(?:average|avg|mean|median|count|min(?:imum)?|max(?:imum)?)\W*")
_REMARK = re.compile(
    r"(?i)(?:(?:foot)?notes?|(?:data )?sources?|quelle|fuente|fonte|bron|disclaimer|n\.?b\.?)"
    r"(?: ?\d+|\(s\))? ?[:.\u2013-] ?\S?|©|copyright\b|[*†‡#]+ ?\w+ \w|[(\[]\w[)\]] \w"
    r"|(?:report )?(?:generated|exported|printed|downloaded|extracted|(?:last )?updated)"
    r"(?: (?:on|at|by|from)\b|:| \d|$)|\W*end of \w|eof$|trailer$|page \d+ of"
    r"|\(?[\d,]+ (?:rows?|records?)\b"
)
_RULE = re.compile(r"[-=_]{3,}")
_PROSE_WORDS = 5


def footer_start(rows: Sequence[Row], width: int) -> int:
    """Return the index of the footer's first row among a table's last, or else their number."""
    above = _Data(width)
    for index, row in enumerate(rows):
        may_start = index > 0 and len(rows) - index <= MOST_FOOTER_ROWS
        if may_start and above.is_ended_by(row) and all(map(above.is_unlike, rows[index + 1 :])):
            return index
        above.add(row)
    return len(rows)


@dataclass
class _Habit:
    """What a column's cells have been like."""

    labels: set[str] = field(default_factory=set)
    has_blanks: bool = False
    has_figures: bool = False
    total: float = 0

    def add(self, cell: str) -> None:
        self.has_blanks |= not cell
        if is_figure(cell):
            self.has_figures = True
            self.total += _amount(cell)
        elif not is_missing(cell):
            self.labels.add(cell)

    @property
    def holds_figures(self) -> bool:
        return self.has_figures and not self.labels

    def is_remark(self, cell: str) -> bool:
        return bool(_REMARK.match(cell)) and not any(map(_REMARK.match, self.labels))

    def is_prose(self, cell: str) -> bool:
        longest = max((len(label.split()) for label in self.labels), default=0)
        return len(cell.split()) >= max(_PROSE_WORDS, 2 * longest)


class _Data:
    """The rows above one that is in doubt. A row of data can be sparse, or be called Total, so it
    takes two signs to leave one out."""

    def __init__(self, width: int) -> None:
        self._habits = [_Habit() for _ in range(width)]
        self._next_line: int | None = None
        self._rows = 0
        self._has_gaps = False

    def add(self, row: Row) -> None:
        self._has_gaps |= self._follows_gap(row)
        self._next_line, self._rows = row.line + row.lines, self._rows + 1
        for habit, cell in self._paired(row):
            habit.add(cell)

    def is_ended_by(self, row: Row) -> bool:
        is_apart = self._follows_gap(row) and not self._has_gaps
        if all(map(_RULE.fullmatch, filter(None, row.cells))):
            return True
        if not (labels := self._new_labels(row)):
            is_unnamed = not row.cells[0] and not self._habits[0].has_blanks
            return is_unnamed and not self._labels(row) and (is_apart or self._adds_up(row))
        return self._is_total(row, labels, is_apart) or self._is_remark(row, *labels[0], is_apart)

    def is_unlike(self, row: Row) -> bool:
        """Below a footer's first row, one sign is enough."""
        labels = self._new_labels(row)
        return (
            len(row.cells) != len(self._habits)
            or self.is_ended_by(row)
            or (bool(labels) and (self._lacks(row) or len(self._habits) == 1))
            or any(habit.holds_figures or _SUMMARY.fullmatch(cell) for habit, cell in labels)
        )

    def _is_total(self, row: Row, labels: list[tuple[_Habit, str]], is_apart: bool) -> bool:
        if row.filled > 1 and len(self._labels(row)) == 1 and _IS_TOTAL.fullmatch(labels[0][1]):
            return True
        return any(_NAMES_TOTAL.search(cell) for _, cell in labels) and (
            is_apart
            or any(habit.holds_figures for habit, _ in labels)
            or any(h.labels and not h.has_blanks and not cell for h, cell in self._paired(row))
            or self._adds_up(row)
        )

    def _is_remark(self, row: Row, habit: _Habit, label: str, is_apart: bool) -> bool:
        if label != next(filter(None, row.cells)):
            return False
        lacks = self._lacks(row)
        if habit.is_remark(label):
            return lacks or is_apart or habit.holds_figures or len(self._habits) <= 2
        is_alone = len(set(filter(None, row.cells))) == 1
        is_ragged = len(row.cells) != len(self._habits)
        return lacks and (
            (is_alone and is_apart)
            or ((is_alone or is_ragged) and habit.is_prose(label))
            or (habit.holds_figures and self._rows > 1 and (" " in label or bool(row.figures)))
            or (_SUMMARY.fullmatch(label) is not None and bool(row.figures))
        )

    def _follows_gap(self, row: Row) -> bool:
        return self._next_line is not None and row.line > self._next_line

    def _lacks(self, row: Row) -> bool:
        """Tell whether the row is not filled as all others are."""
        return len(row.cells) != len(self._habits) or any(
            not cell and not habit.has_blanks for habit, cell in self._paired(row)
        )

    def _adds_up(self, row: Row) -> bool:
        """Only the last rows are known, so a sum may be more than theirs."""
        is_whole = self._rows <= MOST_FOOTER_ROWS
        return self._rows > 1 and any(
            habit.total > 0 and 0.999 < _amount(cell) / habit.total < (1.001 if is_whole else 1e9)
            for habit, cell in self._paired(row)
        )

    def _labels(self, row: Row) -> set[str]:
        return {cell for cell in row.cells if not is_figure(cell) and not is_missing(cell)}

    def _new_labels(self, row: Row) -> list[tuple[_Habit, str]]:
        labels = self._labels(row)
        return [
            (h, cell) for h, cell in self._paired(row) if cell in labels and cell not in h.labels
        ]

    def _paired(self, row: Row) -> list[tuple[_Habit, str]]:
        cells = row.cells + [""] * len(self._habits)
        return list(zip(self._habits, cells, strict=False))


def _amount(cell: str) -> float:
    """Roughly read a number with either decimal mark. Anything else counts as 0."""
    with suppress(ValueError):
        return float(re.sub(r"[$€£\s]|[.,](?=\d{3}(?!\d))", "", cell).replace(",", "."))
    return 0
