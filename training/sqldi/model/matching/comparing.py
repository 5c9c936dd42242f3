"""How well two rows agree in one column."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from sqldi.model.arrays import Doubles, Integers, Tokens, Vectors
from sqldi.model.matching.spelling import cosines, grams, normalized, weighted, words

_DAY = 86_400
# Edits are counted only in values up to this length.
_LONGEST_EDITED = 60
_CONFLICT = 0.6
_PAIRS_AT_ONCE = 200_000


class Level(IntEnum):
    MISSING = 0
    DIFFERENT = 1
    REMOTE = 2
    PARTLY = 3
    SIMILAR = 4
    CLOSE = 5
    EQUAL = 6


# The least similarity of each level from REMOTE to CLOSE.
_THRESHOLDS = (0.2, 0.45, 0.65, 0.8)


@dataclass(frozen=True)
class Field:
    """One column of all the rows, of both lists if there are two."""

    # NULL or blank for no value. A number or a date is in one spelling for each value.
    texts: Tokens
    # For an amount its value, and for a date its seconds. NaN for none.
    positions: Doubles | None = None
    is_date: bool = False


@dataclass(frozen=True)
class FieldValues:
    """A field as its distinct values, and each row's number among them, or -1."""

    distinct: Tokens
    numbers: Integers
    # Of each distinct value.
    positions: Doubles | None
    is_date: bool

    @classmethod
    def of(cls, field: Field) -> "FieldValues":
        spelled = field.texts.dictionary_encode()
        texts = (
            spelled.dictionary if field.positions is not None else normalized(spelled.dictionary)
        )
        encoded = texts.dictionary_encode()
        numbers = encoded.indices.take(spelled.indices).fill_null(-1).to_numpy()
        positions = None
        if field.positions is not None:
            positions = np.zeros(len(encoded.dictionary))
            positions[numbers[numbers >= 0]] = field.positions[numbers >= 0]
        return cls(encoded.dictionary, numbers, positions, field.is_date)

    def texts(self) -> Tokens:
        distinct = self.distinct if self.positions is None else normalized(self.distinct)
        return distinct.take(pa.array(self.numbers, mask=self.numbers < 0))

    def by_row(self, of_values: Doubles | Integers) -> Vectors:
        """A blank cell gets 0."""
        return np.append(of_values, 0).astype(np.float32)[self.numbers]

    def word_counts(self) -> Vectors:
        return self.by_row(pc.count_substring(self.distinct, " ").to_numpy() + 1)

    def masses(self, rarities: Vectors, ends: NDArray[np.int32]) -> Vectors:
        """How much both rows of each pair say here: more in a long value, and in a rare one."""
        lengths = self.by_row(pc.utf8_length(self.distinct).to_numpy())
        found: Vectors = np.sqrt(lengths[ends].min(axis=0)) * (rarities[ends].max(axis=0) + 0.01)
        return found

    def similarities(self, first: Integers, second: Integers) -> Vectors:
        """From 0 to 1, where only equal values have 1. NaN where a cell is blank."""
        a, b = self.numbers[first], self.numbers[second]
        found = np.where((a < 0) | (b < 0), np.float32("nan"), np.float32(1))
        unequal = np.flatnonzero((a != b) & (a >= 0) & (b >= 0))
        if len(unequal):
            a, b = a[unequal], b[unequal]
            near = self._by_spelling(a, b) if self.positions is None else self._by_position(a, b)
            found[unequal] = np.minimum(near, 0.97)
        return found

    def _by_spelling(self, a: Integers, b: Integers) -> Vectors:
        by_grams = cosines(weighted(grams(self.distinct)), a, b)
        lengths = pc.utf8_length(self.distinct).to_numpy()
        is_short = np.maximum(lengths[a], lengths[b]) <= _LONGEST_EDITED
        edited = np.flatnonzero(is_short & (by_grams > 0))
        longer = np.maximum(lengths[a[edited]], lengths[b[edited]])
        # A few edits are a slip of the pen. More say little, as any two strings share letters.
        slips = edits(self.distinct, a[edited], b[edited])
        by_edits = np.where(slips <= 2, 1 - slips / (longer + 1) - 0.08 * (slips - 1), 0)
        by_grams[edited] = np.maximum(by_grams[edited], by_edits)
        alike = np.flatnonzero(by_grams > _THRESHOLDS[1])
        by_grams[alike[self._numbers_conflict(a[alike], b[alike])]] *= _CONFLICT
        return by_grams

    def _numbers_conflict(self, a: Integers, b: Integers) -> NDArray[np.bool_]:
        """Two phrases that each have a number of their own name different models or places."""
        is_phrase = pc.match_substring_regex(self.distinct, r"\b\pL{3,}\b").to_numpy(False)
        numbers = words(pc.replace_substring_regex(self.distinct, r"(^| )(\PN+( |$))+", " "))
        numbers.data[:] = 1
        counts, shared = np.diff(numbers.indptr), cosines(numbers, a, b)
        conflict = shared < np.minimum(counts[a], counts[b])
        return np.asarray(conflict & is_phrase[a] & is_phrase[b])

    def _by_position(self, a: Integers, b: Integers) -> Doubles:
        assert self.positions is not None
        x, y = self.positions[a], self.positions[b]
        if self.is_date:
            apart = np.abs(x - y) / _DAY
            near = np.interp(apart, (0, 1, 3, 31, 366, 1000), (0.97, 0.85, 0.65, 0.45, 0.2, 0))
        else:
            apart = np.abs(x / 2 - y / 2) / np.maximum(np.maximum(np.abs(x), np.abs(y)) / 2, 1e-300)
            near = np.interp(apart, (0, 0.01, 0.03, 0.1, 0.3, 1), (0.97, 0.8, 0.65, 0.45, 0.2, 0))
        # One wrong digit, or two that have changed places, can move a date far.
        if self.is_date:
            near = np.where(edits(self.distinct, a, b) <= 1, np.maximum(near, 0.7), near)
        return np.nan_to_num(near)


def edits(
    texts: Tokens, a: Integers | NDArray[np.int32], b: Integers | NDArray[np.int32]
) -> Integers:
    """Count the slips between pairs of the texts, up to 3. A swap of two letters is one."""
    found = np.zeros(len(a), np.int64)
    for at in range(0, len(a), _PAIRS_AT_ONCE):
        some = slice(at, at + _PAIRS_AT_ONCE)
        both = (texts.take(each[some]).to_numpy(zero_copy_only=False) for each in (a, b))
        found[some] = cpdist(*both, scorer=OSA.distance, score_cutoff=2)
    return found


def levels_of(similarities: Vectors) -> NDArray[np.uint8]:
    levels = np.searchsorted((*_THRESHOLDS, 1), similarities, "right") + Level.DIFFERENT
    return np.where(np.isnan(similarities), Level.MISSING, levels).astype(np.uint8)
