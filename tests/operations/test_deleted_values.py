"""most_similar leaves out a value whose rows are gone, if the caller can see that from an index."""

import pytest

import sqldi
from support.editions import as_superuser, connect
from support.models import column_of, train_quickly

ROWS = "SELECT i AS id, 'g' || i % 7 AS a, 'h' || i % 11 AS b FROM generate_series(1, {}) AS i"
FUNCTIONS = ("most_similar", "_portable_most_similar")


def neighbors(db, k=10, value="1"):
    query = "SELECT neighbor FROM sqldi.{}('t', 'id', %s::text, %s::integer)"
    found, reference = (column_of(db, query.format(name), [value, k]) for name in FUNCTIONS)
    assert sorted(found) == sorted(reference)
    return found


def create(db, dsn, ddl="CREATE TABLE t AS TABLE source; CREATE INDEX ON t (id)", rows=60):
    db.execute(f"CREATE TABLE source AS {ROWS.format(rows)}; {ddl}")
    train_quickly(dsn, "t", key="id", categorical=["a", "b"])
    return neighbors(db, None)


def delete(db, values):
    db.execute("DELETE FROM t WHERE id::text = ANY (%s)", [values])


def test_the_next_best_take_their_places(edition_db, edition_dsn):
    db = edition_db
    everyone = create(db, edition_dsn)
    with connect(edition_dsn) as earlier:
        earlier.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        delete(db, everyone[:3])
        assert neighbors(earlier) == everyone[:10]
    assert neighbors(db) == everyone[3:13]
    assert neighbors(db, None) == everyone[3:]
    assert len(neighbors(db, value=everyone[0])) == 10
    with sqldi.connect(edition_dsn) as database:
        assert list(map(str, database.model("t").most_similar(1)["id"])) == everyone[3:13]
    among = "SELECT neighbor FROM sqldi.most_similar('t', 'a', 'g1', NULL, 'id')"
    assert set(column_of(db, among)) == {"1", *everyone[3:]}


def test_more_are_gone_than_were_sorted_at_first(edition_db, edition_dsn, edition, edition_server):
    everyone = create(edition_db, edition_dsn, rows=1300)
    delete(edition_db, everyone[2:1200])
    if edition == "native":
        with connect(as_superuser(edition_server, edition_dsn)) as admin:
            admin.execute("SET sqldi.cache_size = 0")
            assert neighbors(admin) == everyone[:2] + everyone[1200:1208]
    assert neighbors(edition_db) == everyone[:2] + everyone[1200:1208]


PARTS = """
CREATE TABLE t (LIKE source) PARTITION BY HASH (a);
CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO t TABLE source"""
PLAIN = "CREATE TABLE t AS TABLE source"


@pytest.mark.parametrize(
    ("ddl", "can_tell"),
    [
        (f"{PARTS}; CREATE INDEX ON t (id, b)", True),
        (f"{PARTS}; CREATE INDEX ON t0 (id)", False),
        (f"{PLAIN}; CREATE INDEX ON t (id) WHERE id > 30; CREATE INDEX ON t (a, id)", False),
        ("CREATE VIEW t AS TABLE source; CREATE INDEX ON source (id)", False),
    ],
    ids=["partitions", "one of two partitions", "unfit indexes", "view"],
)
def test_which_indexes_can_tell(edition_db, edition_dsn, ddl, can_tell):
    everyone = create(edition_db, edition_dsn, ddl)
    delete(edition_db, everyone[:3])
    assert neighbors(edition_db, None) == (everyone[3:] if can_tell else everyone)


def test_every_type_finds_its_rows(edition_db, edition_dsn, edition_server):
    values = {
        "padded": "('v' || n)::char(5)",
        "short": "('v' || n)::varchar(5)",
        "ordered": """('v' || n) COLLATE "POSIX" """,
        "caseless": "('Ab' || n)::citext",
        "exact": "(n / 10.0)::numeric(6, 3)",
        "single": "(n / 10.0)::real",
        "widened": "(n / 10.0)::real",
        "moment": "TIMESTAMPTZ '2020-01-02 03:04+05' + n * INTERVAL '1 day'",
        "span": "n * INTERVAL '-25 hours'",
        "address": "('10.0.0.' || n)::inet",
        "code": "md5(n::text)::uuid",
        "tier": "(enum_range(NULL::tier))[n + 1]",
    }
    db = edition_db
    with connect(as_superuser(edition_server, edition_dsn)) as admin:
        admin.execute("CREATE EXTENSION citext")
    db.execute("CREATE TYPE tier AS ENUM ('a', 'b', 'c', 'd')")
    cells = ", ".join(f"{value} AS {name}" for name, value in values.items())
    db.execute(f"CREATE TABLE t AS SELECT n, {cells} FROM generate_series(1, 40) i, mod(i, 4) n")
    train_quickly(edition_dsn, "t", categorical=["n", *values])
    for name in values:
        db.execute(f"CREATE INDEX ON t ({name} {'text_pattern_ops' if name == 'short' else ''})")
    db.execute("ALTER TABLE t ALTER widened TYPE float8; ALTER TYPE tier RENAME VALUE 'b' TO 'x'")
    db.execute("DELETE FROM t WHERE n = 2; SET DateStyle = 'ISO, DMY'; SET TimeZone = 'Asia/Tokyo'")
    for name in values:
        for function in FUNCTIONS:
            query = f"SELECT * FROM sqldi.{function}('t', 'n', '0', NULL, '{name}')"
            assert len(column_of(db, query)) == 3, query


def test_only_a_role_that_sees_every_row_learns_of_a_delete(people, edition_dsn):
    owner, reader = people.owner, people.reader
    role = reader.info.user
    everyone = create(owner, f"{edition_dsn} user={owner.info.user}")
    delete(owner, everyone[:3])
    owner.execute("SELECT sqldi.share('t', %s)", [role])
    for change, expected in [
        ("SELECT", everyone),
        (f"GRANT SELECT (a, b) ON t TO {role}", everyone),
        (f"GRANT SELECT (id) ON t TO {role}", everyone[3:]),
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id < 9)", everyone),
    ]:
        owner.execute(change)
        assert neighbors(reader, None) == expected
