"""Which columns of two lists hold the same kind of thing, whatever their names and order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Tokens
from sqldi.model.matching.comparing import Field
from sqldi.model.matching.spelling import normalized

_SAMPLED_BYTES = 1_000_000
_END = 5
# The overlap that is enough for a pair, and for the columns that are left over.
_PAIRED, _LEFT_OVER = 0.2, 0.01
# The shares of a pair's overlap that a further column must have alone, and must leave it.
_ALONE, _KEPT = 0.25, 0.9


@dataclass(frozen=True)
class Cells:
    """One column of one list."""

    name: str
    field: Field
    # Each list may have numbered its rows for itself, so the name alone pairs nothing.
    is_identifier: bool = False

    @property
    def kind(self) -> tuple[bool, bool]:
        return self.field.positions is not None, self.field.is_date


# The columns of each list that are compared as one field.
Group = Sequence[Sequence[Cells]]


def pair_columns(
    first: Sequence[Cells], second: Sequence[Cells], named: Collection[str] = ()
) -> list[Group]:
    """Pair by name, then by shared words, and join the text that is left.

    If columns are `named`, each group has one of them.
    """
    pairing = _Pairing(first, second, named)
    pairing.pair_by_name()
    if pairing.free:
        words = _word_counts(pairing.columns)
        pairing.pair_by_words(words)
        pairing.complete_pairs(words)
        pairing.join_the_rest(words)
    groups = sorted(pairing.groups)
    return [[[pairing.columns[n] for n in sorted(side)] for side in group] for group in groups]


class _Pairing:
    def __init__(
        self, first: Sequence[Cells], second: Sequence[Cells], named: Collection[str]
    ) -> None:
        self.columns = [*first, *second]
        self.free = set(range(len(self.columns)))
        self.groups: list[tuple[list[int], list[int]]] = []
        self._sides = range(len(first)), range(len(first), len(self.columns))
        self._named = {n for n in self.free if not named or self.columns[n].name in named}

    def pair_by_name(self) -> None:
        for a, b in product(*self._sides):
            x, y = self.columns[a], self.columns[b]
            if _plain(x.name) == _plain(y.name) and not (x.is_identifier and y.is_identifier):
                self._pair(a, b)

    def pair_by_words(self, words: sp.csr_array) -> None:
        alike = [
            (-_overlap(words, [a], [b]), a, b)
            for a, b in product(*self._sides)
            if {a, b} <= self.free and self.columns[a].kind == self.columns[b].kind
        ]
        for negated, a, b in sorted(alike):
            if -negated >= _PAIRED:
                self._pair(a, b)

    def complete_pairs(self, words: sp.csr_array) -> None:
        """A last name joins the first name that was paired with a full name."""
        for side in (0, 1):
            for n in self._free_texts(side):
                fits = [_fit(words, n, group[side], group[1 - side]) for group in self.groups]
                if any(fits):
                    self.groups[int(np.argmax(fits))][side].append(n)
                    self.free.remove(n)

    def join_the_rest(self, words: sp.csr_array) -> None:
        left = [self._free_texts(side) for side in (0, 1)]
        wanted = [[n for n in each if n in self._named] for each in left]
        rest = wanted[0] or left[0], wanted[1] or left[1]
        if all(rest) and any(wanted) and _overlap(words, *rest) >= _LEFT_OVER:
            self.groups.append(rest)

    def _pair(self, a: int, b: int) -> None:
        if {a, b} <= self.free and {a, b} & self._named:
            self.groups.append(([a], [b]))
            self.free -= {a, b}

    def _free_texts(self, side: int) -> list[int]:
        left = [(n, self.columns[n]) for n in self._sides[side] if n in self.free]
        return [n for n, each in left if each.field.positions is None and not each.is_identifier]


def field_of(group: Group) -> Field:
    """Put the lists' rows one after the other. Columns of unlike kinds are compared as text."""
    fields = [_joined(side) for side in group]
    if len(fields) == 1:
        return fields[0]
    field = Field(pa.concat_arrays([each.texts for each in fields]))
    positions = [each.positions for each in fields if each.positions is not None]
    if len(positions) < len(fields) or fields[0].is_date != fields[1].is_date:
        return field
    return replace(field, positions=np.concatenate(positions), is_date=fields[0].is_date)


def _joined(columns: Sequence[Cells]) -> Field:
    if len(columns) == 1:
        return columns[0].field
    texts = (each.field.texts.fill_null("") for each in columns)
    return Field(pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string())))


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name


def _word_counts(columns: Sequence[Cells]) -> sp.csr_array:
    """Columns by words: how often each occurs in a row, on average."""
    words, weights = [], []
    for column in columns:
        texts: Tokens = column.field.texts
        sample = texts[:: texts.nbytes // _SAMPLED_BYTES + 1]
        is_text = column.field.positions is None
        found = pc.list_flatten(pc.split_pattern(normalized(sample), " ")) if is_text else sample
        parts = [found.drop_null()]
        if is_text and not column.is_identifier:
            # A slip of the pen leaves one end of a long word as it was.
            parts += [pc.utf8_slice_codeunits(found, *end) for end in ((0, _END), (-_END, 1 << 30))]
        words.append(pa.concat_arrays(parts))
        weights.append(1 / max(len(sample), 1))
    encoded = pa.concat_arrays(words).dictionary_encode()
    owners = np.repeat(np.arange(len(columns)), [len(each) for each in words])
    shape = len(columns), len(encoded.dictionary)
    return sp.csr_array((np.array(weights)[owners], (owners, encoded.indices.to_numpy())), shape)


def _fit(words: sp.csr_array, column: int, own: list[int], other: list[int]) -> float:
    """Return the column's overlap with the other side of a pair, or 0 if it would dilute it."""
    before, alone = _overlap(words, own, other), _overlap(words, [column], other)
    is_kept = _overlap(words, [*own, column], other) >= _KEPT * before
    return alone if is_kept and alone >= _ALONE * max(before, _PAIRED) else 0


def _overlap(words: sp.csr_array, first: list[int], second: list[int]) -> float:
    """1 where both have the same words equally often, and 0 where they share none."""
    a: Doubles = words[first].sum(axis=0)
    b: Doubles = words[second].sum(axis=0)
    return float(np.sqrt(a * b).sum() / (np.sqrt(a.sum() * b.sum()) or 1))
