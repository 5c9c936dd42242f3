"""How much each column counts in a row that has children.

What its children hold is what a row does: the things that a customer buys. Each kind of children
counts the same, however many there are. Any other column counts as far as rows that agree in it
also do alike, so an address counts for little unless neighbours buy the same things.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import NEGLIGIBLE_LENGTH, TokenMatrix, Vectors
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary

_JUDGED_TOKENS = 500_000
_MOST_TOKENS_OF_A_CELL = 8
_PROBED_ROWS = 200
_NEIGHBORS = 10
# A column that has one label for each row, such as a billing address, only describes the row.
_LEAST_LABELS_OF_A_ROW = 1.2
_LEAST_LABELS = 10
_LEAST_WEIGHT = 0.015
# A kind of children counts as this many columns.
_WEIGHT_OF_CHILDREN = 1.5


def balance(vectors: Vectors, vocabulary: Vocabulary, sample: TokenMatrix) -> Vectors:
    """This comes after whitening, which would undo it. In place."""
    branches = _habits(vocabulary)
    if not branches:
        return vectors
    rows = sample[:: sample.nnz // _JUDGED_TOKENS + 1]
    habits = {entry.column for branch in branches for entry in branch}
    others = [e for e in vocabulary.columns if e.column not in habits]
    agreement = np.max([_agreement(rows, branch, others, vocabulary) for branch in branches], 0)
    for entry, weight in zip(others, np.clip(agreement, _LEAST_WEIGHT, 1), strict=True):
        # A weight that the user has given stands.
        if entry.column.is_related or entry.column.weight == 1:
            vectors[entry.span] *= np.sqrt(weight)

    firsts = [(branch[0].rows, vectors[branch[0].span]) for branch in branches]
    of_one = np.mean([counts @ np.square(own).sum(axis=1) / counts.sum() for counts, own in firsts])
    filled = [np.count_nonzero(np.diff(_cells(rows, branch).indptr)) for branch in branches]
    for branch, share in zip(branches, filled / np.maximum(max(filled), 1), strict=True):
        # Children that few rows have are mostly too few to show a habit.
        _scale_branch(vectors, rows, branch, _WEIGHT_OF_CHILDREN * of_one * share**2)
    return vectors


def _habits(vocabulary: Vocabulary) -> list[list[ColumnVocabulary]]:
    """Return the columns in which a row's children vary, for each kind of children."""
    varied = [
        entry
        for entry, filled in zip(vocabulary.columns, vocabulary.filled_rows, strict=True)
        if entry.column.has_shares and entry.rows.sum() > _LEAST_LABELS_OF_A_ROW * filled
    ]
    branches = defaultdict(list)
    for entry in [each for each in varied if len(each.rows) >= _LEAST_LABELS] or varied:
        branches[entry.column.branch].append(entry)
    return list(branches.values())


def _cells(rows: TokenMatrix, entries: Sequence[ColumnVocabulary]) -> TokenMatrix:
    return sp.hstack([rows[:, entry.span] for entry in entries], format="csr")


def _agreement(
    rows: TokenMatrix,
    branch: Sequence[ColumnVocabulary],
    judged: Sequence[ColumnVocabulary],
    vocabulary: Vocabulary,
) -> list[float]:
    """Return how alike the habits of two rows are if they share a token of each column.

    It is 0 for any two rows, and 1 for a row and its nearest. This looks at the labels and not at
    their vectors, which have learned even from chance.
    """
    rarity = np.log1p(vocabulary.source_rows / np.concatenate([entry.rows for entry in branch]))
    habits = sp.csr_array(_cells(rows, branch).sqrt().multiply(rarity))
    filled = np.flatnonzero(np.diff(habits.indptr))
    count, habits, rows = len(filled), habits[filled], rows[filled]
    if count <= _NEIGHBORS:
        return [1.0] * len(judged)
    habits = sp.csr_array(habits.multiply(habits.power(2).sum(axis=1)[:, None] ** -0.5))
    usual = (np.square(habits.sum(axis=0)).sum() - count) / (count * (count - 1))

    probed = np.arange(0, count, count // _PROBED_ROWS + 1)
    nearest, variances = [], []
    for row in probed:
        cosines = np.delete(habits @ habits[[row]].toarray()[0], row)
        taken = min(_NEIGHBORS, count // _NEIGHBORS)
        nearest.append(np.partition(cosines, -taken)[-taken:].mean())
        variances.append(np.square(cosines - usual).mean())
    reach = max(np.mean(nearest) - usual, NEGLIGIBLE_LENGTH)

    found = []
    for entry in judged:
        cells = rows[:, entry.span].astype(np.float64)
        if cells.nnz > _MOST_TOKENS_OF_A_CELL * count:
            # Each token of a cell sums its row's habits once more, so long cells are thinned.
            cells = cells[:, :: cells.nnz // (_MOST_TOKENS_OF_A_CELL * count) + 1]
        with_itself = cells.power(2).sum()
        pairs = max(np.square(cells.sum(axis=0)).sum() - with_itself, NEGLIGIBLE_LENGTH)
        alike = ((cells.T @ habits).power(2).sum() - with_itself) / pairs - usual
        by_chance = 2 * np.sqrt(2 * np.mean(variances) / pairs)
        found.append(float((alike - by_chance) / reach))
    return found


def _scale_branch(
    vectors: Vectors, rows: TokenMatrix, branch: Sequence[ColumnVocabulary], target: float
) -> None:
    """Bring the mean squared length that the columns add to a row, with their weights, to this."""
    total = np.zeros((rows.shape[0], vectors.shape[1]), np.float32)
    for entry in branch:
        cells, own = rows[:, entry.span], vectors[entry.span]
        shares = cells.sum(axis=0)
        own -= shares @ own / max(shares.sum(), NEGLIGIBLE_LENGTH)
        total += cells @ own * np.sqrt(entry.column.weight)
    present = np.square(total).sum() / rows.shape[0]
    if present > NEGLIGIBLE_LENGTH:
        for entry in branch:
            vectors[entry.span] *= np.sqrt(target / present)
