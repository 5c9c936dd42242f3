"""The load benchmark compares equal work. Its timings mean nothing at this scale."""

from support.servers import REPOSITORY


def test_both_methods_make_the_same_table(server, db, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY)
    from benchmarks.loading import measure, write_payments
    from benchmarks.server import Database

    write_payments(tmp_path / "payments.csv", scale=0.001)
    table = measure(Database(server, db.info.dbname), tmp_path / "payments.csv", rounds=1)
    assert [(row["rows"], row["same table"]) for row in table.rows] == [(1370, True)] * 2
