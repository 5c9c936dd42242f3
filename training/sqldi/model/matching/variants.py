"""Telling a thing's variants, such as its other colour or model, from the same thing again.

A second writer mistypes, shortens and leaves out words. A variant has one word in another's place.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, LCSseq
from scipy.special import expit

from sqldi.model.arrays import Doubles, Integers, Vectors
from sqldi.model.matching.comparing import FieldValues, Level
from sqldi.model.matching.pairs import RowPairs

_LEAST_CHANCE = 0.1
_PAIRS_AT_ONCE = 50_000
# A phrase has this many words. In a longer text, some word always differs.
_FEWEST_WORDS, _MOST_WORDS = 3, 25
_WORDS_IN_A_NAME = 3
_LETTERS_FOR_TWO_SLIPS = 7
_DIGIT = re.compile(r"\d")
# A value that more than one row in so many has is a category, and names nothing.
_ROWS_PER_CATEGORY = 50
# A pair is a variant if more than this share of what it says has other words.
_VARIED = 0.2
# The share of rows without a partner that find a variant of themselves in the other list.
_CHANCE_VARIANTS = 0.12
_VARIANTS_PER_PLAIN_LINK = 3
_PRIOR_DECISIONS = 3


def doubt_variants(
    pairs: RowPairs,
    fields: Sequence[FieldValues],
    chances: Doubles,
    advance: Callable[[float], None],
) -> Doubles:
    """Return the chances, with those of variants lowered."""
    chosen = np.flatnonzero((chances > _LEAST_CHANCE) | ~np.isnan(pairs.decisions))
    is_variant, rest = _variants(pairs, fields, chosen, advance)
    own = chances[chosen]
    is_plain = ~is_variant & (own > 0.5)
    if pairs.sides is None:
        # The more rows have a plain duplicate, the more may the others differ.
        trust = len(np.unique(pairs.ends[:, chosen[is_plain]])) / pairs.rows
        doubted = np.minimum(own, expit(15 * (rest - 0.65 + 0.2 * trust)))[is_variant]
    else:
        smaller = min(pairs.sides.sum(), (~pairs.sides).sum())
        doubted = _beyond_chance(own[is_variant], int(is_plain.sum()), int(smaller))
    # Where a person takes variants for the same thing, the doubt fades.
    decisions = pairs.decisions[chosen[is_variant]]
    faded = np.sum(decisions == 1) / (np.isfinite(decisions).sum() + _PRIOR_DECISIONS)
    lowered = chances.copy()
    lowered[chosen[is_variant]] = doubted + faded * (own[is_variant] - doubted)
    return pairs.decided(lowered)


def _beyond_chance(chances: Doubles, plain: int, rows: int) -> Doubles:
    """Two shops word one product differently, so only the variants that chance explains go."""
    likely = int(np.sum(chances > 0.5))
    by_chance = _CHANCE_VARIANTS * (rows - likely - plain)
    kept = int(max(_VARIANTS_PER_PLAIN_LINK * (plain + 1), likely - by_chance))
    if kept >= likely:
        return chances
    # All odds fall by one factor, which brings the first that goes to just under even.
    cut = np.sort(chances)[-kept - 1]
    lowered: Doubles = chances * (1 - cut) / (chances * (1 - cut) + (1 - chances) * cut + 1e-9)
    return lowered


def _variants(
    pairs: RowPairs,
    fields: Sequence[FieldValues],
    chosen: Integers,
    advance: Callable[[float], None],
) -> tuple[NDArray[np.bool_], Vectors]:
    """Return which of the chosen pairs are variants, and their agreement without those words."""
    ends = pairs.ends[:, chosen]
    said, in_short, varied, lost, identity = np.zeros((5, len(chosen)), np.float32)
    is_named, has_other_category = np.zeros((2, len(chosen)), bool)
    for column, field in enumerate(fields):
        advance(column / len(fields))
        levels, masses = pairs.levels[column, chosen], field.masses(pairs.rarities[column], ends)
        words = field.word_counts()[ends].max(axis=0)
        is_short, has_other_words = words <= _MOST_WORDS, np.zeros(len(chosen), bool)
        said += masses
        in_short += masses * is_short
        if field.positions is None:
            is_unequal = (levels != Level.EQUAL) & (levels != Level.MISSING)
            phrases = (
                is_unequal & is_short & (words >= _FEWEST_WORDS) & _has(field, r"\pL{3}", ends)
            )
            has_other_words[phrases] = judged_texts(field, ends[:, phrases], _have_other_words)
            varied += masses * has_other_words
            lost += masses * has_other_words * pairs.similarities[column, chosen]
            least_rarity = np.log(min(_ROWS_PER_CATEGORY, pairs.rows / 4))
            is_rare = (pairs.rarities[column][ends] > least_rarity).any(axis=0)
            is_named |= is_rare & (levels >= Level.PARTLY)
            has_other_category |= ~is_rare & is_unequal
        if pairs.sides is None and (field.positions is None or field.is_date):
            is_slip = (levels == Level.CLOSE) & ~has_other_words & ~_has(field, r"\pN", ends)
            weights = np.minimum(_identifying(field), np.where(words <= _WORDS_IN_A_NAME, 1, 0.5))
            identity += weights * (is_short & ((levels == Level.EQUAL) | is_slip))
    varied /= np.maximum(in_short, 1e-6)
    # Rows of nothing but categories and amounts are alike by chance.
    varied[has_other_category & ~is_named] = 1
    varied[_are_other_events(fields, pairs.levels[:, chosen])] = 1
    rest = np.minimum(pairs.agreement[chosen] - lost / np.maximum(said, 1e-6), 1 - varied)
    return (varied > _VARIED) & (identity < 1), rest


def _are_other_events(
    fields: Sequence[FieldValues], levels: NDArray[np.uint8]
) -> NDArray[np.bool_]:
    """Where all text repeats, as in payments, only its amount and its day tell a row apart."""
    found = np.zeros(levels.shape[1], bool)
    most_varied = max(fields, key=lambda field: len(field.distinct))
    if most_varied.positions is None or most_varied.is_date:
        return found
    if any(field.positions is None and _identifying(field) for field in fields):
        return found
    for field, own in zip(fields, levels, strict=True):
        if field.positions is not None:
            least = Level.SIMILAR if field.is_date else Level.CLOSE
            found |= (own != Level.MISSING) & (own < least)
    return found


def _identifying(field: FieldValues) -> float:
    """Variants share a maker, which many rows have. A person keeps a name, which few have."""
    # A column that is nearly always blank identifies few rows.
    distinct = len(field.distinct) / max(int(np.sum(field.numbers >= 0)), len(field.numbers) / 2)
    return 1 if distinct > 0.9 else 0.5 if distinct > 0.5 else 0


def _has(field: FieldValues, pattern: str, ends: NDArray[np.int32]) -> NDArray[np.bool_]:
    found = pc.match_substring_regex(field.distinct, pattern).to_numpy(False)
    return np.asarray(field.by_row(found)[ends].any(axis=0))


def judged_texts(
    field: FieldValues, ends: NDArray[np.int32], judge: Callable[[str, str], bool]
) -> NDArray[np.bool_]:
    """Neither cell of a pair may be blank."""
    found = np.zeros(ends.shape[1], bool)
    for at in range(0, len(found), _PAIRS_AT_ONCE):
        some = slice(at, at + _PAIRS_AT_ONCE)
        first, second = (field.distinct.take(n).to_pylist() for n in field.numbers[ends[:, some]])
        found[some] = list(map(judge, first, second))
    return found


def only_adds_words(first: str, second: str) -> bool:
    return not (_own_words(first, second) and _own_words(second, first))


def _have_other_words(first: str, second: str) -> bool:
    own, others = _own_words(first, second), _own_words(second, first)
    return all(
        any(not any(_is_respelled(word, each) for each in rivals) for word in words)
        for words, rivals in ((own, others), (others, own))
    )


def _own_words(text: str, other: str) -> list[str]:
    """Words may have been split, joined or cut short."""
    joined = other.replace(" ", "")
    return [word for word in text.split() if word not in joined]


def _is_respelled(word: str, other: str) -> bool:
    if _DIGIT.search(word) and _DIGIT.search(other):
        return False
    short, long = sorted((word, other), key=len)
    is_abbreviated = short[0] == long[0] and LCSseq.similarity(short, long) == len(short)
    slips = 1 + (len(word) >= _LETTERS_FOR_TWO_SLIPS)
    return is_abbreviated or OSA.distance(word, other, score_cutoff=slips) <= slips
