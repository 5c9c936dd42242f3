"""The soak's check can fail. `make soak` runs the soak itself."""

import pytest

from benchmarks.soak.clients import Check

RIGHT = {"a": 1.0, "b": 0.5, "c": 0.25}


@pytest.mark.parametrize(
    ("answers", "is_right"),
    [
        ([("a", 1.0), ("b", 0.5)], True),
        ([("a", 1.0), ("b", 0.501)], False),
        ([("a", 1.0), ("b", None)], False),
        ([("a", 1.0), ("b", float("nan"))], False),
        ([("a", 1.0), ("c", 0.25)], False),
        ([("a", 1.0)], False),
    ],
)
def test_a_top_two(answers, is_right):
    assert (Check("id", "", 2, skipped=0).wrong_scores(answers, RIGHT) == 0) is is_right
