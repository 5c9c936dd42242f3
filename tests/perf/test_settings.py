"""Thresholds can be changed, and restored."""

from support.models import refusal_of, value_of

RETENTION = "SELECT value FROM settings WHERE name = 'retention_days'"


def test_a_setting_is_changed_and_restored(perf):
    perf.execute("SELECT sqldi_perf.set('retention_days', 0)")
    assert value_of(perf, RETENTION) == 0
    perf.execute("SELECT take_snapshot()")
    last = value_of(perf, "SELECT take_snapshot()")
    assert value_of(perf, "SELECT array_agg(snapshot_id) FROM _history_snapshots") == [last]

    perf.execute("SELECT sqldi_perf.set('retention_days', NULL)")
    assert value_of(perf, RETENTION) == 14


def test_a_bad_setting_is_refused(perf):
    assert refusal_of(perf, "SELECT sqldi_perf.set('retention', 1)").sqlstate == "42704"
    assert refusal_of(perf, "SELECT sqldi_perf.set('retention_days', 'NaN')").sqlstate == "22023"
