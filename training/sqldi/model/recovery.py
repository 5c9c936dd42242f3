"""How well vectors recover a hidden cell from the rows that are most like the rest of its row."""

from dataclasses import dataclass

import numpy as np

from sqldi.model.arrays import Integers, Vectors

# The answer of a cell that is NULL.
NO_ANSWER = -1

_NEIGHBORS = 10
_RANGES = 5


@dataclass(frozen=True)
class Recovered:
    column: str
    cells: int
    accuracy: float
    # That of always guessing the commonest value.
    baseline: float


def answers_of(cells: list[int | None], *, are_ranks: bool) -> Integers | None:
    """Number the values, or a number's fifths. None if guessing them would tell nothing."""
    is_filled = np.array([cell is not None for cell in cells], bool)
    values = np.array([cell for cell in cells if cell is not None], np.int64)
    if are_ranks and len(np.unique(values)) > _RANGES:
        values = (values - 1) * _RANGES // len(values)
    _, codes, rows = np.unique(values, return_inverse=True, return_counts=True)
    if len(values) <= 2 * _NEIGHBORS or len(rows) < 2 or np.mean(rows[codes] == 1) > 0.5:
        return None
    answers = np.full(len(cells), NO_ANSWER)
    answers[is_filled] = codes
    return answers


def recover(column: str, answers: Integers, others: Vectors) -> Recovered:
    """`others` has the rows' vectors without the column. The nearer a row, the more its vote."""
    others, answers = others[answers != NO_ANSWER], answers[answers != NO_ANSWER]
    units = others / np.maximum(np.linalg.norm(others, axis=1, keepdims=True), 1e-12)
    distances = -units @ units.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, _NEIGHBORS, axis=1)[:, :_NEIGHBORS]
    order = np.take_along_axis(distances, nearest, 1).argsort(axis=1, kind="stable")
    said = answers[np.take_along_axis(nearest, order, 1)]
    votes = (said[:, :, None] == said[:, None, :]) @ (np.arange(1, _NEIGHBORS + 1) ** -0.5)
    guesses = said[np.arange(len(said)), votes.argmax(axis=1)]
    baseline = np.bincount(answers).max() / len(answers)
    return Recovered(column, len(answers), float(np.mean(guesses == answers)), float(baseline))
