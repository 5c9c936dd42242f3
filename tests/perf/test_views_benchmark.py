"""The benchmark of the views reads what it claims to. Its timings mean nothing at this scale."""

from benchmarks.server import Database
from benchmarks.views import measure
from support.editions import database_name


def test_the_views_see_every_table_and_ten_times_the_history(perf_server, perf_dsn, perf):
    perf.execute("DROP EXTENSION sqldi CASCADE")  # Its catalog has indexes too.
    table = measure(Database(perf_server, database_name(perf_dsn)), tables=3, minutes=10, rounds=1)
    rows = {row["view"]: (row["rows"], row["rows at 10x"]) for row in table.rows}
    assert rows["index_traversal"] == rows["index_clustering"] == (6, 6)
    assert rows["compression"] == (3, 3)
    assert 10 < rows["throughput"][0] < 100 < rows["throughput"][1]
    assert rows["utility_history"][1] - rows["utility_history"][0] >= 5 * 90
    for view in ("statement_accounting", "wait_profile", "longest_waits", "sort_spills"):
        assert min(rows[view]) > 0
    assert min(*rows["reorg_advice"], *rows["findings"]) >= 3
