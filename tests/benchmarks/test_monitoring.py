"""The benchmark of the hooks and the history runs, and judges soundly."""

import pytest

from benchmarks.monitoring import BASELINE, HOOKS, Load, Turn, measure, measure_together, result_row
from support.servers import temporary_server

RATE, CPU, VERDICT = "transactions a second", "server CPU, µs each", "at most 3% lost"


def test_one_short_round_gives_figures_and_no_verdict():
    load = Load(scale=1, clients=1, protocol="simple", seconds=1)
    with temporary_server() as server, temporary_server() as other:
        tables = [measure(server, load, 1).rows, measure_together([server, other], load, 1).rows]
    assert list(map(len, tables)) == [3, 2]
    for baseline, *others in tables:
        assert baseline["server"] == BASELINE.name
        for row in (baseline, *others):
            # One client keeps at most one of the server's processes busy.
            assert 0.01 < row[RATE] * row[CPU] / 1e6 < 2
        for row in others:
            for figure, change in ((RATE, "change in rate"), (CPU, "change in CPU")):
                expected = 100 * (row[figure] / baseline[figure] - 1)
                assert float(row[change].partition("%")[0]) == pytest.approx(expected, abs=0.06)
            assert row[VERDICT] == "needs two rounds"


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([99, 98.5, 99], True),
        ([105, 106, 105], True),
        ([95, 94.5, 95], False),
        ([90, 110, 99], "within the noise"),
    ],
)
def test_the_target_is_judged_by_the_whole_interval(rates, expected):
    turns = [Turn(rate, cpu_us=50) for rate in rates]
    assert result_row(HOOKS, turns, [Turn(100, cpu_us=50)] * 3)[VERDICT] == expected
