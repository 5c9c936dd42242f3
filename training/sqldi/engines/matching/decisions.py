"""From a person's decisions on keys to pairs of rows that do not contradict each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from sqldi.engines.matching.lists import Listed
from sqldi.engines.matching.result import Decision
from sqldi.errors import InputError
from sqldi.model.arrays import Integers, as_tokens
from sqldi.pg.relation import Relation

_NAMED_STEPS = 10


@dataclass(frozen=True)
class Decided:
    same: Integers
    different: Integers
    notes: list[str]


def decided_pairs(
    decisions: Sequence[Decision], lists: Sequence[Listed], table: str, *, one_to_one: bool
) -> Decided:
    """`table` is where the decisions came from."""
    ends = [end for d in decisions for end in ((d.source, d.key), (d.other_source, d.other_key))]
    rows = _rows(ends, lists)
    labels = {
        row: f"{lists[int(row >= len(lists[0].keys))].relation.name} {key}"
        for row, (_, key) in zip(rows, ends, strict=True)
        if row >= 0
    }
    pairs, is_same = rows.reshape(-1, 2), np.array([d.same for d in decisions], bool)
    is_gone = (pairs < 0).any(axis=1)
    is_second = pairs >= len(lists[0].keys)
    is_within = ~is_gone & (is_second[:, 0] == is_second[:, 1]) & (len(lists) > 1)
    same, different = (
        np.unique(np.sort(pairs[~is_gone & ~is_within & wanted], axis=1), axis=0)
        for wanted in (is_same, ~is_same)
    )
    same = same[same[:, 0] != same[:, 1]]

    hint = f"Delete or correct one of these in {table}."
    if chain := _contradiction(same, different):
        steps = [labels[row] for row in chain]
        if len(steps) > _NAMED_STEPS:
            steps[_NAMED_STEPS // 2 : -_NAMED_STEPS // 2] = ["..."]
        raise InputError(
            f"The decisions contradict each other: {steps[0]} and {steps[-1]} are marked as "
            f"different, but {' = '.join(steps if len(steps) > 1 else steps * 2)}.",
            hint,
        )
    if one_to_one and len(same) and (uses := np.bincount(same.ravel())).max() > 1:
        row = uses.argmax()
        first, second = same[(same == row).any(axis=1)][:2].sum(axis=1) - row
        raise InputError(
            f"{labels[row]} is marked as the same as both {labels[first]} and {labels[second]}, "
            "so the match cannot be one to one.",
            hint,
        )
    causes = {"whose keys are gone": is_gone, "on two rows of the same table": is_within}
    notes = [
        f"Decisions {cause} were passed over: {which.sum():,} in {table}."
        for cause, which in causes.items()
        if which.any()
    ]
    return Decided(same, different, notes)


def _rows(ends: Sequence[tuple[str | None, str | None]], lists: Sequence[Listed]) -> Integers:
    """Number each end as a row of all the lists, or -1."""
    rows = np.full(len(ends), -1)
    if not ends:
        return rows
    # A result names its tables under the search path of the run that made it.
    sides = {name: n for n, each in enumerate(lists) for name in _spellings(each.relation)}
    sides |= {each.relation.name: n for n, each in enumerate(lists)}
    owners = np.array(
        [sides.get(source or "", -1) if key is not None else -1 for source, key in ends]
    )
    keys, start = as_tokens([key or "" for _, key in ends]), 0
    for number, each in enumerate(lists):
        places = pc.index_in(keys, each.keys).fill_null(-1).to_numpy()
        rows = np.where((owners == number) & (places >= 0), places + start, rows)
        start += len(each.keys)
    return rows


def _spellings(relation: Relation) -> set[str]:
    quoted = re.findall(r'"(?:[^"]|"")*"', relation.identifier.as_string())
    schemas, names = ((part, part[1:-1]) for part in quoted)
    return {*names, *map(".".join, product(schemas, names))}


def _contradiction(same: Integers, different: Integers) -> list[int]:
    """Return a chain of rows that are the same, and whose ends are different, if there is one."""
    if not len(different):
        return []
    size = np.r_[same, different].max() + 1
    links = sp.csr_array((np.ones(len(same)), (same[:, 0], same[:, 1])), shape=(size, size))
    groups = connected_components(links, directed=False)[1][different]
    clashes = different[groups[:, 0] == groups[:, 1]]
    if not len(clashes):
        return []
    start, end = clashes[0].tolist()
    towards_end, chain = breadth_first_order(links, end, directed=False)[1], [start]
    while chain[-1] != end:
        chain.append(int(towards_end[chain[-1]]))
    return chain
