"""From working vectors to the vectors that are stored, for as many tokens at a time as fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sqldi.engines.passes import Passes
from sqldi.engines.progress import Tracker
from sqldi.engines.spill import Spill
from sqldi.model.columns import Column, Kind
from sqldi.model.fold import ColumnTotals, Folded
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.model.working import Working

# A column is folded and written in pieces of this many tokens. No numeric column has as many.
_PIECE_TOKENS = 4096

_Piece: TypeAlias = tuple[int, ColumnVocabulary, slice]


@dataclass(frozen=True)
class FoldedColumn:
    """`parts` come from disk, and can be read once. A key has none: the engine writes its own."""

    column: Column
    totals: ColumnTotals
    parts: Iterable[Folded] = ()
    vocabulary: ColumnVocabulary | None = None


def fold(
    passes: Passes,
    columns: Sequence[Column],
    vocabulary: Vocabulary,
    working: Working,
    *,
    tokens_per_pass: int,
    spill: Spill[Folded],
    tracker: Tracker,
) -> list[FoldedColumn]:
    """No vector can be written before all of its column are known, for the last coordinate."""
    totals = [ColumnTotals() for _ in vocabulary.columns]
    groups = list(_grouped_pieces(vocabulary, tokens_per_pass))
    for done, pieces in enumerate(groups):
        span = slice(pieces[0][2].start, pieces[-1][2].stop)
        report = tracker.part(0.6 * done / len(groups), 0.6 * (done + 1) / len(groups))
        sums = passes.fold_tokens(working, span, report)
        for index, entry, piece in pieces:
            folded = sums.folded(entry, piece, working)
            totals[index] += ColumnTotals.of(folded)
            spill.append(folded, index)
        del sums

    finished = {
        entry.column: FoldedColumn(entry.column, totals[index], spill.read(index), entry)
        for index, entry in enumerate(vocabulary.columns)
    }
    for key in (column for column in columns if column.kind is Kind.KEY):
        finished[key] = FoldedColumn(key, passes.key_totals(working, tracker.part(0.6, 1)))
    return [finished[column] for column in columns]


def _grouped_pieces(vocabulary: Vocabulary, tokens_per_pass: int) -> Iterator[list[_Piece]]:
    group: list[_Piece] = []
    for index, entry in enumerate(vocabulary.columns):
        for start in range(entry.span.start, entry.span.stop, _PIECE_TOKENS):
            piece = slice(start, min(start + _PIECE_TOKENS, entry.span.stop))
            if group and piece.stop - group[0][2].start > tokens_per_pass:
                yield group
                group = []
            group.append((index, entry, piece))
    if group:
        yield group
