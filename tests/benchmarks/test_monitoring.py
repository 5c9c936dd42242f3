"""The benchmark of the hooks and the history runs, and judges soundly."""

import pytest

from benchmarks.monitoring import Load, change_pct, measure, measure_together, verdict
from support.servers import temporary_server


def test_one_short_round():
    load = Load(scale=1, clients=1, protocol="simple", seconds=1)
    with temporary_server() as server, temporary_server() as other:
        rows = measure(server, load, 1).rows + measure_together([server, other], load, 1).rows
    noise = "within the noise"
    assert [row.get("at most 3% lost") for row in rows] == [None, noise, noise, None, noise]
    for row in rows:
        # One client keeps at most one of the server's processes busy.
        busy = row["transactions a second"] * row["server CPU, µs each"] / 1e6
        assert 0.01 < busy < 2


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [([0.99, 0.98, 0.99], True), ([0.95, 0.94, 0.95], False), ([0.9, 1.1], "within the noise")],
)
def test_the_target_is_judged_by_the_whole_interval(ratios, expected):
    change, margin = change_pct(ratios)
    assert verdict(-change, margin) == expected
