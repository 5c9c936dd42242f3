"""Whether two contenders gave the same answer."""

import math
import sys
from collections import Counter
from collections.abc import Sequence

from benchmarks.queries.query import Answer

# The native and the portable edition agree to within this.
_TOLERANCE = 1e-5


def same_answers(found: Answer, expected: Answer, cut_rows: Sequence[int] = (-1,)) -> bool:
    """Compare rows whose last column is a score. Rows that tie at a LIMIT may differ."""
    if expected and len(found) == len(expected) and _agree(found, expected, cut_rows):
        return True
    print(f"Answers differ:\n  found    {found}\n  expected {expected}", file=sys.stderr)
    return False


def _agree(found: Answer, expected: Answer, cut_rows: Sequence[int]) -> bool:
    if not all(_close(a[-1], b[-1]) for a, b in zip(found, expected, strict=True)):
        return False
    cut_scores = [expected[position][-1] for position in cut_rows]
    expected_scores = {row[:-1]: row[-1] for row in expected}
    unmatched = Counter(row[:-1] for row in expected)
    for row in found:
        labels, score = row[:-1], row[-1]
        if unmatched[labels] and _close(score, expected_scores[labels]):
            unmatched[labels] -= 1
        elif labels in expected_scores or not any(_close(score, cut) for cut in cut_scores):
            return False
    return all(
        any(_close(expected_scores[labels], cut) for cut in cut_scores) for labels in +unmatched
    )


def _close(a: float | None, b: float | None) -> bool:
    if a is None or b is None:
        return a is b
    return math.isclose(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
