"""What a model will take, from the number of its tokens."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sqldi.model.budget import Budget

# PostgreSQL's page, its room for rows, and the size past which a row's values move out of it.
_PAGE = 8192
_PAGE_ROOM = 8168
_LONGEST_INLINE_ROW = 2032
# A row's header, its line pointer and its fixed fields.
_ROW_BYTES = 52
_INDEX_BYTES = 31
# The pointer to a vector that was moved out, and its own rows' headers and index entries.
_POINTER_BYTES = 18
_MOVED_OVERHEAD = 1.15
# The first pages of the index and of the TOAST index, and the free space map.
_FIXED_PAGES = 5


@dataclass(frozen=True)
class TokenEstimate:
    """The tokens of one column: how many differ, how long they are, and how many a row has."""

    count: int
    mean_bytes: float
    per_row: float
    is_key: bool = False


def stored_bytes(groups: Iterable[TokenEstimate], dimensions: int) -> int:
    vector = 8 + 4 * dimensions
    pages = 0.0
    for group in groups:
        row, inline, moved = _ROW_BYTES + group.mean_bytes + 4, 1 if group.is_key else 2, 0
        while inline and row + inline * vector > _LONGEST_INLINE_ROW:
            row, inline, moved = row + _POINTER_BYTES, inline - 1, moved + 1
        rows_per_page = max(_PAGE_ROOM // (row + inline * vector), 1)
        pages += group.count / rows_per_page
        pages += group.count * (_INDEX_BYTES + moved * vector * _MOVED_OVERHEAD) / _PAGE
    return (math.ceil(pages) + _FIXED_PAGES) * _PAGE


def extrapolated_words(in_half: int, in_sample: int, sampled_share: float) -> int:
    """By Heaps' law: a vocabulary grows as a power of its text."""
    if not in_half:
        return in_sample
    return round(in_sample * math.pow(sampled_share, -math.log2(in_sample / in_half)))


def training_bytes(budget: Budget, tokens: int, occurrences: int, rows: int) -> int:
    """`tokens` and `occurrences` are those of all columns but the key."""
    sample = min(occurrences, budget.sample_tokens)
    learned = min(tokens, budget.learned_tokens)
    pairs = min(sample * occurrences // max(rows, 1), learned**2, budget.pairs)
    return budget.expected_peak(sample, pairs, learned)
