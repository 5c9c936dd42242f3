"""The steps of a match: set equal rows aside, find candidates, judge them, and form clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.matching.clusters import cluster, components
from sqldi.model.matching.comparing import Field, FieldValues
from sqldi.model.matching.evidence import weigh
from sqldi.model.matching.linking import link
from sqldi.model.matching.measuring import measure
from sqldi.model.matching.names import odds_of_names
from sqldi.model.matching.pairs import RowPairs
from sqldi.model.matching.variants import doubt_variants

NONE = -1


def _no_pairs() -> Integers:
    return np.zeros((0, 2), np.int64)


@dataclass(frozen=True)
class Problem:
    fields: Sequence[Field]
    # With two lists, the number of rows in the first. Those of the second follow them.
    first_rows: int | None = None
    # Pairs of rows that a person has decided on. They must not contradict each other.
    same: Integers = field(default_factory=_no_pairs)
    different: Integers = field(default_factory=_no_pairs)
    # A unit vector for each row, or zeros.
    embeddings: NDArray[np.float16] | None = None
    min_probability: float = 0.5
    one_to_one: bool = False
    # Whether the rows are the distinct spellings of one column, so that equal ones are surely one.
    are_spellings: bool = False


@dataclass(frozen=True)
class Matches:
    """Each array has a line for each row."""

    # Numbered from 1, in the order of their first rows.
    clusters: Integers
    # The likeliest other row, or NONE. It is in the same cluster, if that has another.
    best: Integers
    probabilities: Doubles
    # Rows by fields: the `Level` of agreement with that row.
    levels: NDArray[np.uint8]
    is_decided: NDArray[np.bool_]


def match(problem: Problem, advance: Callable[[float], None]) -> Matches:
    """`advance` hears the share that is done, and raises to end the run."""
    fields = [FieldValues.of(each) for each in problem.fields]
    rows = len(fields[0].numbers)
    sides = None if problem.first_rows is None else np.arange(rows) >= problem.first_rows
    kept, stands_for = _distinct_rows(fields, sides, problem)
    is_filled = np.any([each.numbers >= 0 for each in fields], axis=0)
    if not all(
        each.any()
        for each in ([is_filled] if sides is None else [is_filled & sides, is_filled & ~sides])
    ):
        blank = np.zeros((rows, len(fields)), np.uint8)
        return Matches(
            np.arange(rows) + 1, np.full(rows, NONE), np.zeros(rows), blank, np.zeros(rows, bool)
        )

    repeated = np.flatnonzero((np.bincount(stands_for) > 1) & is_filled[kept] & (sides is None))
    same, different = (
        np.sort(stands_for[each], axis=1) for each in (problem.same, problem.different)
    )
    required = np.r_[np.c_[repeated, repeated], same, different]
    answers = np.repeat(
        np.array([np.nan, 1, 0], np.float32), [len(repeated), len(same), len(different)]
    )
    fields = [replace(each, numbers=each.numbers[kept]) for each in fields]
    with threadpool_limits(1):
        pairs = measure(
            fields,
            None if sides is None else sides[kept],
            (required[:, 0], required[:, 1], answers),
            None if problem.embeddings is None else problem.embeddings[kept],
            rows * (rows - 1) / 2 if sides is None else float(sides.sum()) * float((~sides).sum()),
            lambda share: advance(0.75 * share),
        )
        chances, scores = _judged(pairs, fields[0] if problem.are_spellings else None)
        if not problem.are_spellings:
            chances = doubt_variants(pairs, fields, chances, lambda done: advance(0.85 + done / 20))
    advance(0.9)
    first, second = pairs.ends.astype(np.int64)
    groups = cluster(
        components(len(kept), *same.T),
        (first, second),
        chances,
        problem.min_probability,
        (different[:, 0], different[:, 1]),
        pairs.sides,
        one_to_one=problem.one_to_one,
    )
    return _by_row(pairs, chances, scores, groups, kept, stands_for, problem.min_probability)


def _distinct_rows(
    fields: Sequence[FieldValues], sides: NDArray[np.bool_] | None, problem: Problem
) -> tuple[Integers, Integers]:
    """Return the first of each set of equal rows, and each row's place among those."""
    rows = len(fields[0].numbers)
    # These rows may fare differently from their equals.
    numbers = np.arange(rows) + 2 if problem.one_to_one else np.zeros(rows, np.int64)
    decided = np.r_[problem.same, problem.different].ravel()
    numbers[decided] = decided + 2
    if sides is not None:
        numbers[sides & (numbers == 0)] = 1
    for each in fields:
        combined = numbers * (len(each.distinct) + 1) + each.numbers + 1
        _, firsts, numbers = np.unique(combined, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[numbers]


def _judged(pairs: RowPairs, spellings: FieldValues | None) -> tuple[Doubles, Doubles]:
    """Return each pair's chance, and a score that orders a row's candidates."""
    if not pairs.ends.size:
        return np.zeros(0), np.zeros(0)
    pa.default_memory_pool().release_unused()
    if spellings is None and pairs.sides is not None:
        chances, scores = link(pairs, weigh(pairs))
        return pairs.decided(chances), scores
    odds = weigh(pairs).odds if spellings is None else odds_of_names(pairs, spellings)
    scores = odds.astype(np.float64)
    return pairs.decided(expit(scores)), scores


def _by_row(
    pairs: RowPairs,
    chances: Doubles,
    scores: Doubles,
    groups: Integers,
    kept: Integers,
    stands_for: Integers,
    threshold: float,
) -> Matches:
    rows, ends = len(stands_for), pairs.ends
    is_inside = (groups[ends[0]] == groups[ends[1]]) & (
        (ends[0] != ends[1]) | (chances >= threshold)
    )
    preferences = scores + (is_inside + (pairs.decisions == 1) * 1.0) * (
        2 * np.abs(scores).max(initial=0) + 1
    )
    ranks, _ = pairs.ranked(preferences, 1)
    sides, chosen = np.nonzero((ranks == 0) & (pairs.decisions != 0))
    best_pairs, partners = np.full((2, len(kept)), NONE)
    best_pairs[ends[sides, chosen]], partners[ends[sides, chosen]] = chosen, ends[1 - sides, chosen]
    pair, partner = best_pairs[stands_for], partners[stands_for]

    # The first of some equal rows points to the last of them, and the others point to it.
    everyone, lasts = np.arange(rows), np.zeros(len(kept), np.int64)
    lasts[stands_for] = everyone
    best = np.where(kept[partner] == everyone, lasts[stands_for], kept[partner])
    # Equal rows are one thing only if some likely pair says so.
    is_joined = np.append(is_inside, False)[pair]
    labels = np.where(is_joined, groups[stands_for], len(kept) + everyone)
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    # A likely pair that was kept out of a cluster is thereby less likely.
    probabilities = np.append(chances, 0)[pair]
    is_overruled = ~is_joined & (probabilities >= threshold)
    return Matches(
        np.argsort(np.argsort(firsts))[numbers] + 1,
        np.where(pair == NONE, NONE, best),
        np.where(is_overruled, probabilities * threshold * 0.9, probabilities),
        np.c_[pairs.levels, np.zeros(len(pairs.levels), np.uint8)][:, pair].T,
        np.append(pairs.decisions == 1, False)[pair],
    )
