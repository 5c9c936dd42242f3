"""From fields to candidate pairs and their measures. The fields are compared one at a time."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, Vectors
from sqldi.model.matching.candidates import candidates
from sqldi.model.matching.comparing import FieldValues, levels_of
from sqldi.model.matching.pairs import RowPairs
from sqldi.model.matching.spelling import cosines, grams, weighted, words

_MOST_CANDIDATES, _FEWEST_CANDIDATES = 25, 8
# Past this many pairs, each row gets fewer candidates.
_PAIRS = 4_000_000
_RANDOM_PAIRS = 50_000
_PAIRS_AT_ONCE = 100_000
# To be compared, two rows need this many words in the same columns, or half of a usual row's.
_ENOUGH_WORDS = 3


def measure(
    fields: Sequence[FieldValues],
    sides: NDArray[np.bool_] | None,
    required: tuple[Integers, Integers, Vectors],
    embeddings: NDArray[np.float16] | None,
    possible: float,
    advance: Callable[[float], None],
) -> RowPairs:
    """`required` has pairs, with the lower row first, and a person's decision on each or NaN."""
    rows = len(fields[0].numbers)
    count = int(np.clip(_PAIRS // rows, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    ends, spelling = _nearest(fields, sides, required, count, lambda share: advance(0.5 * share))
    pairs = ends.shape[1]
    both = np.c_[ends, _random_pairs(rows, sides)]
    similarities = np.empty((len(fields), pairs), np.float16)
    levels = np.empty((len(fields), both.shape[1]), np.uint8)
    rarities = np.empty((len(fields), rows), np.float32)
    said, agreed, compared = np.zeros((3, pairs), np.float32)
    row_words = np.zeros(rows, np.float32)
    for column, field in enumerate(fields):
        found = field.similarities(*both)
        levels[column], similarities[column] = levels_of(found), np.nan_to_num(found[:pairs])
        # A value that two rows are equal in has two rows, though one may stand for both.
        sharing = np.bincount(field.numbers + 1, minlength=len(field.distinct) + 1)[1:]
        rarities[column] = field.by_row(np.log(max(sharing.sum(), 2) / np.maximum(sharing, 2)))
        counts = field.word_counts()
        masses = field.masses(rarities[column], ends)
        said += masses
        agreed += masses * similarities[column]
        compared += counts[ends].min(axis=0)
        row_words += counts
        advance(0.6 + 0.4 * (column + 1) / len(fields))

    decisions = np.full(pairs, np.nan, np.float32)
    keys = ends[0].astype(np.int64) * rows + ends[1]
    decisions[np.searchsorted(keys, required[0] * rows + required[1])] = required[2]
    usual = float(np.median(row_words[row_words > 0]))
    least = 1 if len(fields) == 1 else min(_ENOUGH_WORDS, max(usual / 2, min(usual, 2)))
    return RowPairs(
        rows,
        possible,
        sides,
        ends,
        count,
        spelling,
        similarities,
        levels[:, :pairs],
        levels[:, pairs:],
        rarities,
        # The whole rows' spelling also sees values that are in the wrong column.
        np.maximum(agreed / np.maximum(said, 1e-6), spelling),
        compared < least,
        decisions,
        None if embeddings is None else _usage(embeddings, ends),
    )


def _nearest(
    fields: Sequence[FieldValues],
    sides: NDArray[np.bool_] | None,
    required: tuple[Integers, Integers, Vectors],
    count: int,
    advance: Callable[[float], None],
) -> tuple[NDArray[np.int32], Vectors]:
    rows, blank = len(fields[0].numbers), pa.scalar(" ", pa.large_string())
    texts = pc.binary_join_element_wise(*(field.texts().fill_null("") for field in fields), blank)
    by_grams, by_words = weighted(grams(texts)), words(texts)
    del texts
    # Arrow would keep what it has freed, which NumPy cannot use.
    pa.default_memory_pool().release_unused()
    by_words.data[:] = 1
    found = candidates(by_grams, weighted(by_words), sides, count, advance)
    keys = np.r_[found, required[0] * rows + required[1]]
    del found
    keys.sort()
    ends = np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], rows), np.int32)
    return ends, 0.7 * cosines(by_grams, *ends) + 0.3 * cosines(by_words, *ends)


def _random_pairs(rows: int, sides: NDArray[np.bool_] | None) -> NDArray[np.int32]:
    everyone, rng = np.arange(rows, dtype=np.int32), np.random.default_rng(0)
    lists = (everyone, everyone) if sides is None else (everyone[sides], everyone[~sides])
    drawn = np.array([rng.choice(each, min(_RANDOM_PAIRS, rows**2)) for each in lists])
    return drawn[:, drawn[0] != drawn[1]]


def _usage(embeddings: NDArray[np.float16], ends: NDArray[np.int32]) -> Vectors:
    pieces = (ends[:, at : at + _PAIRS_AT_ONCE] for at in range(0, ends.shape[1], _PAIRS_AT_ONCE))
    return np.concatenate(
        [np.einsum("ij,ij->i", *embeddings[p].astype(np.float32)) for p in pieces]
    )
