"""Indexes that should go or come, sequences that run out, and tables without autovacuum."""

import pytest

from support.activity import change_setting, finding_about, findings_of, obey
from support.models import refusal_of
from support.perf import flush_statistics, rows_of

ADVICE = "SELECT relation, problem FROM index_advice ORDER BY 1"


@pytest.fixture
def db(perf):
    perf.execute("CREATE TABLE t (id int PRIMARY KEY, a int, b text)")
    perf.execute("INSERT INTO t SELECT i, i % 1000, md5(i::text) FROM generate_series(1, 20000) i")
    flush_statistics(perf)
    perf.execute("VACUUM ANALYZE t")
    return perf


def test_an_invalid_index_is_rebuilt(db):
    refusal_of(db, "CREATE UNIQUE INDEX CONCURRENTLY failed ON t (a)")
    assert rows_of(db, ADVICE) == [("public.failed", "invalid")]
    db.execute("UPDATE t SET a = id")
    obey(db, finding_about(db, "public.failed"))
    assert rows_of(db, ADVICE) == []


@pytest.mark.parametrize(
    ("first", "second", "needless"),
    [
        ("INDEX one ON t (a)", "INDEX two ON t (a)", ["two"]),
        ("INDEX one ON t (a)", "INDEX two ON t (a, b)", ["one"]),
        ("INDEX one ON t (id)", "UNIQUE INDEX two ON t (id)", ["one", "two"]),
        ("INDEX one ON t (lower(b))", "INDEX two ON t ( lower(b) )", ["two"]),
        ("INDEX one ON t (lower(b))", "INDEX two ON t (upper(b))", []),
        ("UNIQUE INDEX one ON t (b)", "INDEX two ON t (b, a)", []),
        ("INDEX one ON t (b)", "INDEX two ON t (b text_pattern_ops)", []),
        ("INDEX one ON t (a) WHERE a > 5", "INDEX two ON t (a)", []),
        ("INDEX one ON t (a, b)", "INDEX two ON t (b, a)", []),
    ],
)
def test_only_an_index_that_another_covers_is_a_duplicate(perf, first, second, needless):
    perf.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, a int, b text); CREATE {first}; CREATE {second}"
    )
    assert rows_of(perf, ADVICE) == [(f"public.{name}", "duplicate") for name in needless]
    for finding in findings_of(perf, "index_advice"):
        obey(perf, finding)
    assert rows_of(perf, ADVICE) == []


def test_an_index_is_unused_once_it_has_had_its_chance(db):
    db.execute("CREATE INDEX idle ON t (b); CREATE UNIQUE INDEX needed ON t (id, b)")
    flush_statistics(db)
    assert rows_of(db, ADVICE) == []
    db.execute("UPDATE t SET b = b || 'x' WHERE id < 2000")
    flush_statistics(db)
    assert rows_of(db, ADVICE) == [("public.idle", "unused")]
    assert finding_about(db, "public.idle").command.startswith(
        "DROP INDEX CONCURRENTLY public.idle;"
    )
    db.execute("SELECT * FROM t WHERE b = 'x'")
    flush_statistics(db)
    assert rows_of(db, ADVICE) == []


def test_a_foreign_key_needs_an_index_only_once_deletes_pay_for_it(db):
    db.execute("CREATE TABLE parent (a int PRIMARY KEY)")
    db.execute("INSERT INTO parent SELECT generate_series(0, 1100)")
    db.execute("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES parent")
    flush_statistics(db)
    assert rows_of(db, ADVICE) == []
    db.execute("DELETE FROM parent WHERE a > 1080")
    flush_statistics(db)
    finding = finding_about(db, "public.t")
    assert "20 delete(s) from public.parent" in finding.evidence
    obey(db, finding)
    assert rows_of(db, ADVICE) == []


def test_a_large_table_that_is_scanned_again_and_again(db):
    change_setting(db, "scan_min_pages", 128)
    for expected in ([], [("public.t", "sequential scans")]):
        for _ in range(30):
            db.execute("SELECT id AS wanted FROM t WHERE b = 'x'")
        flush_statistics(db)
        assert rows_of(db, ADVICE) == expected
    assert "AS wanted" in repr(rows_of(db, finding_about(db, "public.t").command))


@pytest.mark.parametrize(
    ("definition", "value", "severity"),
    [
        ("CREATE TABLE t (id serial)", 2_000_000_000, 2),
        ("CREATE TABLE t (id smallint GENERATED ALWAYS AS IDENTITY)", 32_000, 3),
        ("CREATE SEQUENCE t_id_seq; CREATE TABLE t (id int DEFAULT nextval('t_id_seq'))", 2**31, 3),
        ("CREATE TABLE t (id serial); ALTER TABLE t ALTER id TYPE bigint", 2_100_000_000, 3),
        ("CREATE SEQUENCE t_id_seq AS smallint INCREMENT -1", -30_000, 2),
        ("CREATE SEQUENCE t_id_seq MAXVALUE 1000", 990, 3),
    ],
)
def test_a_sequence_near_the_end_of_its_type_or_its_columns(perf, definition, value, severity):
    perf.execute(definition)
    perf.execute("CREATE SEQUENCE ring MAXVALUE 10 START 10 CYCLE")
    assert findings_of(perf, "sequence_usage") == []
    perf.execute("SELECT setval('t_id_seq', %s)", [value])
    finding = finding_about(perf, "public.t_id_seq")
    assert (finding.severity, str(value) in finding.evidence) == (severity, True)
    obey(perf, finding)
    assert findings_of(perf, "sequence_usage") == []


def test_reading_sequences_keeps_no_lock_on_them(perf):
    perf.execute("CREATE SEQUENCE s")
    with perf.transaction():
        assert len(rows_of(perf, "TABLE sequence_usage")) == 1
        assert rows_of(perf, "SELECT mode FROM pg_locks WHERE relation = 's'::regclass") == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("SET (autovacuum_enabled = off)", "autovacuum is off"),
        ("SET (toast.autovacuum_enabled = 0)", "autovacuum is off"),
        ("ADD CHECK (id > 0) NOT VALID", "NOT VALID"),
        ("DISABLE TRIGGER ALL", "a foreign key is not checked"),
    ],
)
def test_a_safeguard_that_is_switched_off(perf, change, words):
    perf.execute("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t, note text)")
    perf.execute(f"ALTER TABLE t {change}")
    finding = finding_about(perf, "public.t")
    assert words in finding.evidence
    obey(perf, finding)
    assert rows_of(perf, "SELECT * FROM findings WHERE subject = 'public.t'") == []
